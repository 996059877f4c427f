#include "engine/etcd/protobuf.h"

#include <inttypes.h>

bool span_take(Span *input, uint64_t size, Span *ret) {
    if (size > input->size)
        return false;
    *ret = (Span){ input->bytes, size };
    *input = (Span){ input->bytes + size, input->size - size };
    return true;
}

static bool take_varint(Span *input, uint64_t *ret) {
    Span byte;

    *ret = 0;
    for (unsigned shift = 0; shift < 64 && span_take(input, 1, &byte); shift += 7) {
        *ret |= (uint64_t) (byte.bytes[0] & 0x7f) << shift;
        if (byte.bytes[0] < 0x80)
            return true;
    }
    return false;
}

typedef struct Field {
    uint64_t number, value;
    Span span;
} Field;

static bool take_field(Span *input, Field *ret) {
    uint64_t tag = 0;

    *ret = (Field){ 0 };
    if (!take_varint(input, &tag) || !take_varint(input, &ret->value))
        return false;
    ret->number = tag >> 3;
    return (tag & 7) == WIRE_BYTES ? span_take(input, ret->value, &ret->span) : (tag & 7) == WIRE_NUMBER;
}

bool message_parse(Span input, Message *ret) {
    Field field;

    *ret = (Message){ 0 };
    while (input.size > 0) {
        if (!take_field(&input, &field))
            return false;
        if (field.number < FIELD_COUNT) {
            ret->numbers[field.number] = field.value;
            ret->spans[field.number] = field.span;
        }
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes only as deep as the names do. */
bool message_to_json(Span input, const FieldName *names, json_object *out) {
    Field field;

    while (input.size > 0) {
        if (!take_field(&input, &field))
            return false;

        const FieldName *known = names;
        while (known->name && known->number != field.number)
            known++;
        if (!known->name)
            continue;

        auto_free char *text = field.span.bytes ? str_ndup((const char *) field.span.bytes, field.span.size)
                                                : str_printf("%" PRIu64, field.value);
        json_object *value = known->fields    ? json_new_object()
                             : known->is_flag ? json_object_new_boolean(field.value != 0)
                                              : json_object_new_string(text);
        if (known->repeats)
            json_object_array_add(
                json_get_array(out, known->name) ?: json_set(out, known->name, json_new_array()), value);
        else
            json_set(out, known->name, value);
        if (known->fields && !message_to_json(field.span, known->fields, value))
            return false;
    }
    return true;
}
