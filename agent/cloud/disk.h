/* A network disk, by a cloud's word. That word can lag. */
#pragma once

#include "base/macro.h"

typedef enum {
    CLOUD_DISK_UNUSABLE, /* being made or deleted, broken, or in a state that is new to us */
    CLOUD_DISK_FREE,
    CLOUD_DISK_ATTACHING,
    CLOUD_DISK_ATTACHED,
    CLOUD_DISK_DETACHING,
} CloudDiskState;

typedef struct CloudDisk {
    char device[128]; /* the Device= that names this disk alone */
    CloudDiskState state;
    char place[32]; /* its Device= on this VM, if `device` fits none of a VM's disks; else "" */
    char zone[64];
    char holder[65]; /* the VM that has it, or "" */
    bool selected;   /* by the Device= that was asked about */
    bool in_zone;    /* that of this VM */
    bool here;       /* the holder is this VM */
    bool shared;     /* several VMs may have it at once */

    bool holder_gone; /* for the caller to set, on proof */
} CloudDisk;

DEFINE_LIST(CloudDisks, CloudDisk, cloud_disks_clear);
#define auto_cloud_disks CLEANUP(cloud_disks_clear)
