/* Small language helpers: attributes, array walks and scope-bound ownership. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNUSED __attribute__((unused))
#define ELEMENTS(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t) 1024)
#define MIB (1024 * KIB)

/* Walks any struct with `items` and `count`; `item` points at each element. `list` is evaluated
 * many times, so it cannot be a literal. */
#define FOR_EACH(item, list)                                                                                 \
    for (typeof(*(list)->items) *(item) = (list)->items; (item) && (item) < (list)->items + (list)->count;   \
         (item)++)

/* Defines such a struct for elements that own nothing, and the function that empties it. */
#define DEFINE_LIST(List, Item, clear)                                                                       \
    struct List {                                                                                            \
        typeof(Item) *items;                                                                                 \
        size_t count;                                                                                        \
    };                                                                                                       \
    static inline UNUSED void clear(struct List *list) {                                                     \
        free(list->items);                                                                                   \
        *list = (struct List){ 0 };                                                                          \
    }                                                                                                        \
    typedef struct List List

#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines function##p, which suits CLEANUP() on a pointer that `function` releases. */
#define DEFINE_CLEANUP(pointer_type, function)                                                               \
    static inline UNUSED void function##p(typeof(pointer_type) *pointer) {                                   \
        if (*pointer)                                                                                        \
            (void) function(*pointer);                                                                       \
    }

static inline void free_pointer(void *pointer) {
    free(*(void **) pointer);
}

static inline void close_fd(int *fd) {
    if (*fd >= 0)
        (void) close(*fd);
    *fd = -1;
}

#define auto_free CLEANUP(free_pointer)
#define auto_fd CLEANUP(close_fd)

/* Hands a scope-bound pointer over to a new owner. */
#define TAKE(pointer)                                                                                        \
    ({                                                                                                       \
        typeof(pointer) taken = (pointer);                                                                   \
        (pointer) = NULL;                                                                                    \
        taken;                                                                                               \
    })

static inline int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}
