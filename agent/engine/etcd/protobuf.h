/* As much of Protocol Buffers as etcd's log and its gRPC replies need. */
#pragma once

#include "io/json.h"

enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2
};
enum {
    FIELD_COUNT = 4
};

typedef struct Span {
    const uint8_t *bytes;
    size_t size;
} Span;

/* By field number; later fields are skipped. The spans point into the input. */
typedef struct Message {
    uint64_t numbers[FIELD_COUNT];
    Span spans[FIELD_COUNT];
} Message;

/* Takes `size` bytes off the front of the input; false if it is shorter. */
bool span_take(Span *input, uint64_t size, Span *ret);

bool message_parse(Span input, Message *ret);

/* A list of these ends with one that has no name. */
typedef struct FieldName {
    uint64_t number;
    const char *name;
    const struct FieldName *fields; /* of a message */
    bool repeats, is_flag;
} FieldName;

/* Adds the named fields to `out` as etcd's gateway would write them: numbers become decimal strings. */
bool message_to_json(Span input, const FieldName *names, json_object *out);
