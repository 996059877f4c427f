/* What `muster restore` goes on from, as pure functions. */
#pragma once

#include "base/error.h"
#include "roster/member.h"

typedef enum {
    WISH_BEST,
    WISH_OWN_DATA,
    WISH_NAMED /* a snapshot, "latest" or a directory */
} RestoreWish;

/* Another voter of the lost cluster, whose engine runs. */
typedef struct Survivor {
    char node[ID_SIZE];
    uint64_t revision; /* 0 if it does not say */
} Survivor;

DEFINE_LIST(Survivors, Survivor, survivors_clear);
#define auto_survivors CLEANUP(survivors_clear)

typedef struct RestoreFacts {
    RestoreWish wish;
    bool under_way;   /* this node has claimed a restore, and has its data */
    bool has_data;    /* of the lost cluster, in place or set aside */
    bool data_copied; /* so that the next two are known */
    uint64_t data_revision;
    uint64_t snapshot_revision; /* of that cluster's newest, or 0 */
    const Survivors *survivors;
} RestoreFacts;

typedef enum {
    RESTORE_REFUSE,
    RESTORE_LET_RUN,
    RESTORE_COPY_DATA, /* and decide again */
    RESTORE_FROM_DATA,
    RESTORE_FROM_NEWER_SNAPSHOT,
    RESTORE_FROM_LATEST,
    RESTORE_FROM_NAMED
} RestoreMove;

RestoreMove restore_decide(const RestoreFacts *facts, Error *why);

typedef enum {
    SURVIVORS_BEHIND,
    SURVIVOR_PASSED_OVER,
    SURVIVOR_PREFERRED /* the restore belongs on that node */
} SurvivorVerdict;

/* Once the source's revision is known. `why` names the survivor. */
SurvivorVerdict restore_weigh_survivors(const RestoreFacts *facts, uint64_t revision, Error *why);
