#include "base/memory.h"

#include <stdio.h>
#include <sys/mman.h>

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

void *shared_alloc(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return must(memory == MAP_FAILED ? NULL : memory);
}

void *xreallocarray(void *old, size_t count, size_t size) {
    return must(reallocarray(old, count ?: 1, size));
}
