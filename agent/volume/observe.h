/* Gathers the facts about one volume, and changes nothing. */
#pragma once

#include "volume/decide.h"
#include "volume/mount_table.h"

typedef struct Observation {
    VolumeFacts facts;
    Disks disks;
    MountTable mounts;
    const Disk *disk; /* the one match, or NULL */
    Disk image;
    dev_t mounted_as;

    /* While the disk is open the kernel cannot give its node to another, so the node's name stays safe. */
    int disk_fd;
    int lock_fd; /* the whole disk's lock, which also keeps udev off it */
} Observation;

typedef enum {
    OBSERVE_TO_TELL, /* takes no lock */
    OBSERVE_TO_ACT,
} ObservePurpose;

int volume_observe(const Config *config, const VolumeConfig *volume, ObservePurpose purpose,
                   Observation *seen, Error *err);

/* Whether something is mounted at the path from a disk that has gone. */
bool observation_is_dead(const Observation *seen, const char *path);

void observation_clear(Observation *seen);
#define OBSERVATION(name) CLEANUP(observation_clear) Observation name = { .disk_fd = -1, .lock_fd = -1 }
