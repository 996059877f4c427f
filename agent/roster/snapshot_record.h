/* What lies beside the snapshots of each cluster: a record of them, and the secrets that a restore needs. */
#pragma once

#include "io/json.h"
#include "store/ops.h"

/* Only hints: losing one costs a needless snapshot, or a question to the operator. Start it zeroed. */
typedef struct SnapshotRecord {
    StrList continues;  /* the ids of the clusters that restores have replaced with this one */
    char *newest;       /* a snapshot's file name */
    uint64_t index;     /* the engine's position in its log before that was taken, or 0 */
    time_t current_at;  /* when the engine was last seen at that position */
    time_t verified_at; /* when a snapshot was last seen to restore, or 0 */
} SnapshotRecord;

void snapshot_record_clear(SnapshotRecord *record);
#define auto_snapshot_record CLEANUP(snapshot_record_clear)

/* A missing or damaged one reads as empty. */
int snapshot_record_read(Store *store, const char *cluster_id, SnapshotRecord *ret, Error *err);
int snapshot_record_write(Store *store, const char *cluster_id, const SnapshotRecord *record, Error *err);

/* Under secrets/, so that a policy can give out the snapshots without them. STORE_FOUND, STORE_ABSENT or
 * negative. */
int snapshot_secrets_read(Store *store, const char *cluster_id, json_object **ret, Error *err);
int snapshot_secrets_write(Store *store, const char *cluster_id, json_object *document, Error *err);
