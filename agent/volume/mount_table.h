/* What is mounted where. */
#pragma once

#include "volume/disk/disk.h"

typedef struct Mount {
    dev_t device;
    const char *target, *source, *type;
    const char *root; /* the directory of the file system that shows at `target` */
    bool read_only;
} Mount;

typedef struct MountTable {
    Mount *items;
    size_t count;
    struct libmnt_table *entries; /* owns the texts */
} MountTable;

int mount_table_read(MountTable *table, Error *err);
void mount_table_clear(MountTable *table);
#define auto_mount_table CLEANUP(mount_table_clear)

/* The topmost mount at exactly this path, or NULL. */
const Mount *mount_at(const MountTable *table, const char *path);

/* The mount that holds a path without symbolic links, or NULL. */
const Mount *mount_holding(const MountTable *table, const char *path);

/* The machine's disks, with holds_root set, and its mounts. */
int machine_disks(Disks *disks, MountTable *table, Error *err);

/* The same for mounts that have been read, and without the notes, which cost each NVMe disk two commands. */
int machine_disks_from_sysfs(const MountTable *table, Disks *disks, Error *err);
