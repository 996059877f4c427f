/* Opening a store by its URL. Reads and writes go through `store->ops`. */
#pragma once

#include "store/ops.h"

/* Offline. The error names the cause and the valid forms; the caller adds the file and line. */
int store_check_url(const char *url, Error *err);

/* Does no I/O. `config` outlives the store. */
int store_open(const char *url, const Config *config, const Node *node, Store **ret, Error *err);
void store_close(Store *store);
DEFINE_CLEANUP(Store *, store_close)
#define auto_store CLEANUP(store_closep)

/* Proves on a scratch object of this node's that the store refuses stale writes. Permanent if it does not. */
int store_prove(Store *store, const char *node_id, Error *err);

/* Large objects, as ops.h describes them. A download goes to the descriptor's current position. */
int store_upload(Store *store, const char *key, FileRange content, Error *err);
int store_download(Store *store, const char *key, int fd, Error *err);
int store_remove(Store *store, const char *key, Error *err);

/* Sorted, and without names that no key could have. */
int store_list(Store *store, const char *directory, StrList *names, Error *err);
