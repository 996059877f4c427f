/* The one next thing to do for a volume, from the facts alone. */
#pragma once

#include "config/config.h"
#include "volume/content.h"

typedef enum {
    POINT_EMPTY,   /* nothing is mounted there */
    POINT_MOUNTED, /* the chosen disk is */
    POINT_DEAD,    /* a disk that has gone is */
    POINT_FOREIGN, /* something else is */
} PointState;

typedef char Phrase[512];

/* An empty phrase means that there is no such thing. */
typedef struct VolumeFacts {
    size_t matches;
    Phrase disk;    /* its node, or those of all that match */
    Phrase absence; /* what is known about why nothing matches */
    bool not_a_disk, holds_root, read_only, has_partitions;
    Phrase rival;      /* another volume that selects the same disk */
    Phrase built_into; /* a device-mapper or RAID device that it is part of */
    Phrase user;       /* why it is busy */
    Content content;

    PointState where;
    Phrase mounted_source, mounted_type;
    bool was_in_service;        /* it has been ready in this boot, and not been released since */
    Phrase unbound;             /* the first Bind= target still to be mounted */
    Phrase obstacle, hindrance; /* what is wrong with a mount point, for good or for now */
    Phrase outer;               /* a volume to be mounted first */

    uint64_t disk_size, filesystem_size; /* the latter when mounted for writing, else 0 */
} VolumeFacts;

typedef enum {
    VOLUME_NONE,
    VOLUME_WAIT,
    VOLUME_REFUSE,
    VOLUME_FORMAT,
    VOLUME_MOUNT,
    VOLUME_BIND,
    VOLUME_GROW,
    VOLUME_RELEASE, /* stop its users, and clear its mount points */
} VolumeAction;

typedef struct VolumeDecision {
    VolumeAction action;
    char reason[ERROR_TEXT_MAX];
} VolumeDecision;

VolumeDecision volume_decide(const VolumeConfig *volume, const VolumeFacts *facts);

/* As `muster plan` names it. */
const char *volume_action_name(VolumeAction action);
