/* What to ask of the cloud for a volume whose disk is not there: a pure function of the cloud's listing. */
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "cloud/disk.h"

typedef struct AttachFacts {
    const char *device;
    bool is_pool; /* `device` may select several disks, of which this VM wants one */
    CloudDisks disks;
    const StrList *claimed; /* the disks of this node's other volumes */
    uint64_t preference;    /* differs between VMs, so that they reach for different disks of a pool */

    const char *chosen; /* the disk that this node last asked for or had, or NULL */
    bool unsettled;     /* a request for that disk may have taken effect, and not show yet */
    bool was_accepted;  /* the cloud has agreed to attach it before */
    bool long_missing;  /* no listing has shown the disk for minutes */
    bool may_detach;    /* the last such request has had its time */
} AttachFacts;

typedef enum {
    ATTACH_WAIT,
    ATTACH_REFUSE,
    ATTACH_KEEP, /* this VM has the disk, or is getting it */
    ATTACH_REQUEST,
    ATTACH_TAKE_BACK, /* detach it from a VM that is gone */
} AttachAction;

typedef struct AttachDecision {
    AttachAction action;
    const CloudDisk *disk; /* lent from the facts; NULL for a wait or a refusal */
    char reason[ERROR_TEXT_MAX];
} AttachDecision;

AttachDecision attach_decide(const AttachFacts *facts);
