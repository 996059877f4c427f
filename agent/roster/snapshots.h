/* Snapshots in a store: their names, and saving, pruning and finding them. What is in one is the engine's
 * business. */
#pragma once

#include <time.h>

#include "roster/member.h"
#include "store/store.h"

#define SNAPSHOT_LATEST "latest"

/* All of this is in its object's name: NAME-20261225T091500Z-CLUSTERID-rREVISION.TAG.db. */
typedef struct Snapshot {
    char name[ID_SIZE], cluster_id[ID_SIZE];
    time_t taken;
    uint64_t revision; /* it holds at least this one */
    unsigned tag;      /* random, so that two members never write one object; 0 if the name has none */
} Snapshot;

DEFINE_LIST(Snapshots, Snapshot, snapshots_clear);
#define auto_snapshots CLEANUP(snapshots_clear)

char *snapshot_file_name(const Snapshot *snapshot);
char *snapshot_url(const Store *store, const Snapshot *snapshot);

/* False for any name that snapshot_file_name() would not make. */
bool snapshot_parse_name(const char *file_name, Snapshot *ret);

/* Those of cluster `name`, or with NULL of every cluster; oldest first. */
int snapshots_list(Store *store, const char *name, Snapshots *out, Error *err);

/* The newest of this cluster id, or NULL. One dated well after `now` came from a wrong clock, and does not
 * count here or in pruning. */
const Snapshot *snapshots_newest(const Snapshots *snapshots, const char *cluster_id, time_t now);

/* Uploads it and reads it back. A copy that differs, or cannot be read, is removed. */
int snapshot_save(Store *store, const Snapshot *snapshot, FileRange content, Error *err);

/* Appends those of `saved`'s cluster id that may go: all but the newest `keep`. With 0, the newest 24 stay,
 * and the last of each hour for a day, and of each day for two weeks. Those of an earlier cluster of the same
 * name stay too: they may be all that is left of it. */
void snapshots_find_surplus(const Snapshots *snapshots, const Snapshot *saved, uint64_t keep, Snapshots *out);

/* Removes them. */
int snapshots_prune(Store *store, const Snapshot *saved, uint64_t keep, Error *err);

/* What "latest" means: the newest of the only cluster that is not among the `replaced`. If several clusters
 * could be meant, the error lists the newest of each. */
int snapshots_choose_latest(const Snapshots *snapshots, const StrList *replaced, const char *store_url,
                            time_t now, const Snapshot **ret, Error *err);

/* The URL of the store, if this path or URL is that of a snapshot in one; else NULL. */
char *snapshot_find_store(const char *location, Snapshot *ret);

int snapshot_pour(Store *store, const Snapshot *snapshot, Sink sink, void *context, Error *err);

/* Offline: whether the text is "latest", an absolute path, or the URL of an object in a store. */
int snapshot_check_source(const char *source, Error *err);

/* The path, if the source is a local file; else NULL. */
const char *snapshot_source_path(const char *source);

/* Writes the object at `url` to `fd`, and names it. A URL that ends in /snapshots/latest stands for the
 * latest there with the configured cluster's name. One that is proven absent is a permanent error. */
int snapshot_download(const char *url, const Config *config, const Node *node, int fd, char **ret_url,
                      Error *err);

/* The URL that "latest" stands for in this store. */
char *snapshot_latest_url(const char *store_url);
