#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

void buffer_add(Buffer *buffer, const void *bytes, size_t size) {
    size_t needed = buffer->size + size + 1;

    if (!buffer->data || needed > buffer->capacity) {
        size_t step = MIN(buffer->capacity, 8 * MIB);
        buffer->capacity = MAX(needed, buffer->capacity + step);
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
    }
    if (size > 0)
        memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_add_text(Buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    auto_free char *text = NULL;
    va_list args;

    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    buffer_add_text(buffer, must(size < 0 ? NULL : text));
}

const char *buffer_text(const Buffer *buffer) {
    return buffer->data ?: "";
}

char *buffer_take(Buffer *buffer) {
    char *text = buffer->data ?: xcalloc(1, 1);

    *buffer = (Buffer){ 0 };
    return text;
}

void buffer_clear(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){ 0 };
}
