/* What a store must provide: small objects, read whole and replaced by compare-and-swap; and large ones,
 * streamed. */
#pragma once

#include "base/clock.h"
#include "base/files.h"
#include "config/config.h"
#include "node/node.h"

#define STORE_OBJECT_MAX (256 * KIB)
#define STORE_LARGE_MAX ((uint64_t) 64 * 1024 * MIB)
#define STORE_LIST_MAX 10000

/* How long a transfer may stand still. */
#define STORE_STALL_MAX MINUTE

/* Outcomes. A negative result means "could not tell": a write may have landed, or may land later. It is
 * -EACCES when the store itself has denied the call, and -EBUSY when it has asked for a pause. */
enum {
    STORE_ABSENT = 0,
    STORE_FOUND = 1
};
enum {
    STORE_CONFLICT = 0,
    STORE_WRITTEN = 1
};

typedef struct Store Store;

/* Keys are relative to the store's URL, and made of letters, digits, '.', '_', '-' and '/'. No part of
 * one is empty or starts with a dot. */
typedef struct StoreOps {
    const char *scheme;
    const char *form; /* of its URLs, for messages */

    /* Offline. */
    int (*check_url)(const char *url, Error *err);

    /* Does no I/O, and leaves the fields of Store to store_open(). `config` outlives the store. */
    Store *(*open)(const char *url, const Config *config, const Node *node);
    void (*close)(Store *store);

    /* STORE_ABSENT only on proof. With STORE_FOUND, replaces `body` and gives the caller a version, if
     * `ret_version` is not NULL. Equal content has an equal version on most stores. */
    int (*get)(Store *store, const char *key, Buffer *body, char **ret_version, Error *err);

    /* Writes only if the object is at `version`; NULL means only if there is none. A conflict can be the
     * echo of one's own earlier write, so read again and judge by the content. */
    int (*put)(Store *store, const char *key, const char *body, size_t size, const char *version, Error *err);

    /* The rest is reached through store.h, which has checked the key and the size. */

    /* Creates or replaces the object, whole or not at all, without holding it in memory. */
    int (*upload)(Store *store, const char *key, FileRange content, Error *err);

    /* STORE_FOUND once `sink` has had every byte, once and in order; STORE_ABSENT only on proof. */
    int (*download)(Store *store, const char *key, Sink sink, void *context, Error *err);

    /* Appends the last part of the key of each object directly under `directory`, which is spelled like a
     * key, in any order. None is success, if the store itself is there. May stop beyond STORE_LIST_MAX. */
    int (*list)(Store *store, const char *directory, StrList *names, Error *err);

    /* A missing object is success, if the store itself is there. */
    int (*remove)(Store *store, const char *key, Error *err);
} StoreOps;

/* The first member of each back end's own struct. */
struct Store {
    const StoreOps *ops;
    char *url;
    char *bucket, *prefix; /* the parts of SCHEME://BUCKET/PREFIX; the prefix may be "" */
};
