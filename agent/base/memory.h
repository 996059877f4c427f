/* Allocation that cannot fail. muster survives being killed at any point, so aborting is safe. */
#pragma once

#include "base/macro.h"

__attribute__((returns_nonnull)) void *must(void *allocation);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *old, size_t count, size_t size);

/* Zeroed, shared with the children forked afterwards, and kept until the process ends. */
__attribute__((returns_nonnull)) void *shared_alloc(size_t size);

#define NEW(type) ((type *) xcalloc(1, sizeof(type)))

/* Grows a struct with `items` and `count` by one zeroed element, and returns its address. */
#define APPEND(list)                                                                                         \
    ({                                                                                                       \
        (list)->items = xreallocarray((list)->items, (list)->count + 1, sizeof(typeof(*(list)->items)));     \
        (typeof((list)->items)) __builtin_memset(&(list)->items[(list)->count++], 0,                         \
                                                 sizeof(typeof(*(list)->items)));                            \
    })
