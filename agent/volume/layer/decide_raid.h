/* The one next thing to do for a volume's array, from the facts alone. */
#pragma once

#include "volume/decide_device.h"

#define RAID_MEMBER "linux_raid_member"

enum {
    RAID_DISKS_MAX = 64
};

/* An array, as the kernel or one member's superblock describes it. */
typedef struct ArrayShape {
    char uuid[64];
    int level;
    unsigned slots;
    uint64_t filled; /* a bit for each slot that has a working member */
} ArrayShape;

typedef struct RaidMember {
    DeviceFacts device; /* no content while it is in the running array */
    bool in_array;      /* the running one, even as a spare or a failed member */
    bool marked;        /* by the creation of the array that it belongs to */
    ArrayShape shape;   /* with a superblock that could be read */
    uint64_t slot;      /* its bit; 0 for a spare */
    uint64_t events;    /* how often its superblock has been updated */
} RaidMember;

typedef enum {
    ARRAY_ABSENT,
    ARRAY_INACTIVE, /* udev has gathered some members */
    ARRAY_RUNNING,
    ARRAY_BROKEN, /* it ran, and has lost too many members */
} ArrayState;

typedef struct RaidFacts {
    RaidMember *items;
    size_t count;
    Phrase missing;     /* what Device= is still to bring, in words */
    bool waited_enough; /* for the rest of a mirror */
    Phrase hindrance;   /* why nothing may be created yet */

    ArrayState state;
    Phrase node;
    ArrayShape shape; /* of the running array */
    uint64_t events;  /* the most among its members */
    Phrase stranger;  /* a member of it that Device= does not select */
    bool in_use;      /* the volume is mounted from it */
    bool has_lost_members, is_rebuilding, can_grow;

    /* The slots that were last written to, if this machine has seen the mirror go on without the others. */
    uint64_t current;
    Phrase current_file;
} RaidFacts;

/* Whether those slots hold all the data. */
bool raid_suffices(const ArrayShape *shape, uint64_t filled);

/* What Raid= means for so many disks. */
int raid_level(const VolumeConfig *volume, size_t disks);

/* VOLUME_NONE once the array can be used. */
VolumeDecision raid_decide(const VolumeConfig *volume, const RaidFacts *facts);

/* For an array that is in use. With VOLUME_NONE, the reason says how it is degraded, or is empty. */
VolumeDecision raid_decide_care(const VolumeConfig *volume, const RaidFacts *facts);
