/* What Azure says of this VM's data disks and of the managed disks in its resource group. */
#pragma once

#include "cloud/azure/arm.h"
#include "cloud/disk.h"

enum {
    AZURE_LUNS = 64
};

typedef struct ManagedDisk {
    CloudDisk disk; /* `device` and `attached_to` are the caller's to fill */
    char *id, *name;
    char *managed_by; /* the id of the VM that has it, or NULL */
    bool in_model;    /* this VM lists it, at `lun` */
    uint64_t lun;
    bool blocks_vm;     /* its detach from this VM has failed, or another VM has won it */
    bool half_attached; /* its attach to this VM has failed */
} ManagedDisk;

typedef struct Holdings {
    ManagedDisk *items;
    size_t count;
    bool busy;           /* an operation is running on this VM */
    uint64_t luns_taken; /* a bit for each */
} Holdings;

/* Keeps the disks that have this `name` or this `tag`, of which one is NULL, and those that this VM has. */
int holdings_read(Arm *arm, const char *name, const char *tag, Holdings *ret, Error *err);
void holdings_clear(Holdings *holdings);
