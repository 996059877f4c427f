/* Observe, decide and act for one volume, until there is nothing more to do for now. */
#pragma once

#include "volume/act.h"

typedef enum {
    VOLUME_WAITING,
    VOLUME_PREPARING,
    VOLUME_READY,
    VOLUME_REFUSED,
} VolumeState;

/* Plain data, so that it can be sent from one process to another. Each round starts from the last one's. */
typedef struct VolumeReport {
    VolumeState state;
    char detail[ERROR_TEXT_MAX];
    Phrase node;
    uint64_t size;
    size_t hidden_entries;
    bool absent, degraded;
    Usec incomplete_since; /* when the present set of disks was first found not to make up the array */
    uint64_t disks_seen;   /* changes when the set does */
    unsigned id_tries;     /* at learning the cloud's id for the disk */

    /* Repairs and failed mounts cause udev events, so trying again at each event would never end. */
    bool gave_up;
    VolumeAction cared; /* what was last tried for a layer; it is tried again at the next rescan */
    size_t cared_for;
    uint64_t grown_to; /* the disk's size at the last try */
} VolumeReport;

typedef struct VolumeRun {
    VolumeSite site;
    VolumeReport report;
    bool rescan; /* ask the disk for its size, in case the controller kept quiet */

    /* Called before anything slow. */
    void (*announce)(const VolumeReport *report, void *context);
    void *context;
} VolumeRun;

/* May block for as long as a disk does. Two processes that work on one volume take turns. */
void volume_run(VolumeRun *run);

const char *volume_state_name(VolumeState state);
