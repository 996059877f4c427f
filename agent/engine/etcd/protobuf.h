/* As much of Protocol Buffers as etcd's log and its gRPC replies need. */
#pragma once

#include "base/macro.h"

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
