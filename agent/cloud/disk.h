/* A network disk, as a cloud lists it. A listing can lag. */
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
    char attached_to[65]; /* the VM that has it, or "" */
    bool selected;        /* by the Device= that was asked about */
    bool in_zone;         /* that of this VM */
    bool here;            /* it is attached to this VM */
    bool shared;          /* several VMs may have it at once */

    bool vm_is_gone; /* the one it is attached to; for the caller to set, on proof */
} CloudDisk;

DEFINE_LIST(CloudDisks, CloudDisk, cloud_disks_clear);
#define auto_cloud_disks CLEANUP(cloud_disks_clear)
