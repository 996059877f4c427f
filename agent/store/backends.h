/* The stores, for registry.c, and what they share. */
#pragma once

#include "cloud/pages.h"
#include "store/ops.h"

extern const StoreOps store_azblob, store_file, store_s3, store_gcs;

/* Whether the text is a relative path of at most 512 bytes that every store spells the same way. */
bool store_key_is_valid(const char *key);

/* What every back end checks before it reads (`size` 0) or writes. */
int store_check_object(const char *key, size_t size, Error *err);

/* Whether a write that gave `result` is worth another try, which is when it has slept for one. Start `tries`
 * at 0. This is for a series of writes that one hiccup would otherwise send back to its start. */
bool store_pause_for_retry(unsigned *tries, int result, const Error *err);

/* How StoreOps.get ends when it has the object. Returns STORE_FOUND. */
int store_found(const Buffer *content, const char *version, Buffer *body, char **ret_version);

/* A listing in progress, for a PageReader. `prefix` is the directory as the bucket knows it, with its slash.
 */
typedef struct StoreListing {
    Store *store;
    const char *prefix;
    StrList *names;
} StoreListing;

/* StoreOps.list for a store whose objects lie under `root` in their bucket. */
int store_list_pages(Store *store, const char *root, const char *directory, PageReader reader, StrList *names,
                     Error *err);

/* The parts of SCHEME://BUCKET/PREFIX. The prefix has no slash before it or after it, and may be empty. */
char *store_url_bucket(const char *url);
char *store_url_prefix(const char *url);

/* The key as the bucket knows it. */
char *store_full_key(const char *prefix, const char *key);

/* `form` is the back end's, for the message. */
int store_check_prefix(const char *url, const char *form, Error *err);
