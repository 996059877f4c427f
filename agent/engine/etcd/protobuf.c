#include "engine/etcd/protobuf.h"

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

bool message_parse(Span input, Message *ret) {
    *ret = (Message){ 0 };
    while (input.size > 0) {
        uint64_t tag = 0, number = 0;
        Span span = { 0 };

        if (!take_varint(&input, &tag) || !take_varint(&input, &number))
            return false;
        if ((tag & 7) == WIRE_BYTES ? !span_take(&input, number, &span) : (tag & 7) != WIRE_NUMBER)
            return false;
        if (tag >> 3 < FIELD_COUNT) {
            ret->numbers[tag >> 3] = number;
            ret->spans[tag >> 3] = span;
        }
    }
    return true;
}
