/* A manager's Raft log and snapshots, which swarmkit keeps in etcd's formats. Only what an entry says is
 * encrypted: its index and its checksum are not. `directory` is DATA-ROOT/swarm. */
#pragma once

#include "base/error.h"

#define SWARM_LOG_DIRECTORY "raft/wal-v3-encrypted"
#define SWARM_SNAP_DIRECTORY "raft/snap-v3-encrypted"

typedef struct SwarmLog {
    uint64_t raft_id;         /* of the member that it was begun for */
    uint64_t first, last;     /* the index of the newest Raft snapshot, or 0, and of the last entry */
    uint64_t term, committed; /* as far as the log says */
    uint64_t size;            /* of the whole records in the newest file */
    uint32_t checksum;        /* over all records */
    char newest_file[64];
} SwarmLog;

/* Checks every record, up to one that dockerd is still writing. Damage gives -EBADMSG. */
int swarm_log_read(const char *directory, SwarmLog *ret, Error *err);

/* For a copy: ends it after its last whole record, and marks every entry as committed. dockerd notes a commit
 * only with its next write, so a restore would otherwise drop the last change that it confirmed. */
int swarm_log_close(const char *directory, SwarmLog *ret, Error *err);
