/* One look at a volume: the machine's disks, the facts, and the locks under which they stay true. */
#pragma once

#include "io/systemd.h"
#include "volume/layer/decide_luks.h"
#include "volume/layer/decide_raid.h"
#include "volume/mount_table.h"

typedef struct VolumeSite {
    const Config *config;
    const VolumeConfig *volume;
    const char *directory; /* for this boot's notes on volumes */
    const char *state;     /* muster's state directory */
    Systemd *systemd;      /* NULL under `muster run`, and for a plan */
    bool is_gate;          /* this is the volumes step */
} VolumeSite;

/* DIRECTORY/NAME.KIND */
char *site_file(const VolumeSite *site, const char *kind);

/* While a disk is open the kernel cannot give its node to another, so the node's name stays safe. */
typedef struct OpenDisk {
    const Disk *disk;
    int fd;
    bool locked; /* which also keeps udev off it */
} OpenDisk;

typedef struct Observation {
    const VolumeSite *site;
    bool to_act; /* a look that is only to tell takes no lock */

    Disks disks;
    MountTable mounts;
    struct {
        OpenDisk *items;
        size_t count;
    } open;

    /* From the bottom up. Each device is NULL until it can be used. */
    DiskRefs base; /* what Device= selects; in the order of raid.items */
    Disk image;
    RaidFacts raid;
    const Disk *array;
    LuksFacts luks;
    const Disk *encrypted, *opened;
    const Disk *disk; /* the one to mount */
    dev_t mounted_as;

    VolumeFacts facts;
    VolumeDecision raid_decision, luks_decision;
    Phrase degraded;
} Observation;

/* Lends a descriptor for reading, which lasts as long as the observation. */
int observation_open(Observation *seen, const Disk *disk, Error *err);

/* All that can be told without opening the device. */
void observe_device(const Observation *seen, const Disk *disk, DeviceFacts *facts);

/* Who uses it, and what it holds. Gives the descriptor, or a negative number. */
int observe_content(Observation *seen, const Disk *disk, DeviceFacts *facts);

/* Lets udev at the disks again. After a write, `changed` makes it look. */
void observation_unlock(Observation *seen, bool changed);

void observation_clear(Observation *seen);
#define auto_observation CLEANUP(observation_clear)
