/* What the decisions about a volume are made from, and what they can be. */
#pragma once

#include "volume/content.h"

typedef enum {
    VOLUME_NONE,
    VOLUME_WAIT,
    VOLUME_REFUSE,
    VOLUME_FORMAT,
    VOLUME_MOUNT, /* or, for swap, turn it on */
    VOLUME_BIND,
    VOLUME_GROW,
    VOLUME_RELEASE, /* stop its users, and clear its mount points */

    ARRAY_CREATE,
    ARRAY_ASSEMBLE,
    ARRAY_UNMARK, /* the last part of a creation that was cut short */
    ARRAY_STOP,
    ARRAY_ADD,  /* a disk that has returned, or a blank one */
    ARRAY_DROP, /* the members that have gone */
    ARRAY_GROW,

    LUKS_CREATE,
    LUKS_OPEN,
    LUKS_CLOSE,
    LUKS_GROW,
} VolumeAction;

typedef struct VolumeDecision {
    VolumeAction action;
    char reason[ERROR_TEXT_MAX];
    size_t member; /* for ARRAY_ADD */
} VolumeDecision;

/* An empty phrase means that there is no such thing. */
typedef char Phrase[512];

/* A device that something is to be built on, or mounted from. */
typedef struct DeviceFacts {
    Phrase node;
    uint64_t size;
    bool holds_root, read_only;
    Phrase partitions;
    Phrase rival;      /* another volume that selects the same disk */
    Phrase built_into; /* a device-mapper or RAID device that it is part of */
    Phrase user;       /* why it is busy */
    Content content;
} DeviceFacts;

/* What one item of Device= selects. */
typedef struct Match {
    size_t count;
    Phrase nodes;
    Phrase absence; /* what is known about why nothing matches */
    bool not_a_disk;
} Match;

typedef enum {
    POINT_EMPTY,   /* nothing is mounted there */
    POINT_MOUNTED, /* the chosen disk is */
    POINT_DEAD,    /* a disk that has gone is */
    POINT_FOREIGN, /* something else is */
} PointState;

typedef struct VolumeFacts {
    Match match;
    VolumeDecision layer; /* what a layer needs before there is a device to mount */
    VolumeDecision care;  /* what one needs that does not keep the volume from serving */
    DeviceFacts device;   /* the topmost */

    PointState where;
    Phrase mounted_source, mounted_type;
    bool was_in_service;        /* it has been ready in this boot, and not been released since */
    Phrase unbound;             /* the first Bind= target still to be mounted */
    Phrase obstacle, hindrance; /* what is wrong with a mount point or the image, for good or for now */
    Phrase outer;               /* a volume to be mounted first */

    uint64_t filesystem_size; /* when mounted for writing, else 0 */
} VolumeFacts;
