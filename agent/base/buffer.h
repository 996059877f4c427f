/* A growing run of bytes. A zeroed Buffer is empty; the bytes are always followed by a NUL. */
#pragma once

#include "base/macro.h"

typedef struct Buffer {
    char *data;
    size_t size, capacity;
} Buffer;

void buffer_add(Buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(Buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_printf(Buffer *buffer, const char *format, ...);

/* Never NULL. */
const char *buffer_text(const Buffer *buffer);

/* Empties the buffer and gives its text to the caller. */
char *buffer_take(Buffer *buffer);

void buffer_clear(Buffer *buffer);
#define auto_buffer CLEANUP(buffer_clear)
