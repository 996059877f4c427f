/* Keeps freed blocks for the next request of their size. The agent's many small allocations, interleaved
 * across machines, cost glibc a fifth of a run. There is one thread. */
#include <string.h>

#include "world.h"

void *__libc_malloc(size_t size);

enum {
    SMALLEST = 32,
    CLASSES = 48
};

typedef struct Block {
    struct Block *next; /* while it is free; else it points to itself */
    size_t class;       /* it holds 2^class bytes */
    char bytes[];
} Block;

static Block *unused[CLASSES];

static void *take(size_t size) {
    size_t class = 64 - (size_t) __builtin_clzll(MAX(size, SMALLEST) - 1);
    Block *block = class < CLASSES ? unused[class] : NULL;

    if (block)
        unused[class] = block->next;
    else if (class >= CLASSES || !(block = __libc_malloc(sizeof(Block) + ((size_t) 1 << class))))
        return NULL;
    *block = (Block){ block, class };
    return block->bytes;
}

static Block *block_of(void *bytes) {
    Block *block = (Block *) bytes - 1;

    if (block->next != block)
        abort(); /* freed twice, or overrun by its neighbour */
    return block;
}

SEAM void *malloc(size_t size) {
    return take(size);
}

SEAM void free(void *ptr) {
    if (!ptr)
        return;

    Block *block = block_of(ptr);
    block->next = unused[block->class];
    unused[block->class] = block;
}

SEAM void *calloc(size_t nmemb, size_t size) {
    void *bytes = __builtin_mul_overflow(nmemb, size, &size) ? NULL : take(size);

    return bytes ? memset(bytes, 0, size) : NULL;
}

SEAM void *realloc(void *ptr, size_t size) {
    size_t room = ptr ? (size_t) 1 << block_of(ptr)->class : 0;

    if (ptr && size <= room)
        return ptr;

    void *bytes = take(size);
    if (bytes && ptr) {
        memcpy(bytes, ptr, room);
        free(ptr);
    }
    return bytes;
}
