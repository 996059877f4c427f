#include "base/memory.h"

#include <stdio.h>

void *must(void *allocation) {
    if (!allocation) {
        (void) fputs("muster: out of memory\n", stderr);
        abort();
    }
    return allocation;
}

void *xcalloc(size_t count, size_t size) {
    return must(calloc(count ?: 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size) {
    return must(reallocarray(old, count ?: 1, size));
}
