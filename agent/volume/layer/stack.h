/* The arrays and encrypted devices that the kernel has now, whoever made them. */
#pragma once

#include "volume/disk/disk.h"
#include "volume/layer/decide_raid.h"

bool stack_is_array(const Disk *disk);
bool stack_is_encrypted(const Disk *disk);

/* The device of that kind that is built directly on `disk`, or NULL. */
const Disk *stack_holder(const Disks *disks, const Disk *disk, bool (*is_kind)(const Disk *));

/* Appends the disks at the bottom of these two kinds of layer; for any other device, itself. */
void stack_base(const Disks *disks, const Disk *disk, DiskRefs *out);

/* Whether it has lost a disk that it cannot do without. */
bool stack_is_broken(const Disks *disks, const Disk *disk);

/* Fills in `state`, `node`, `shape`, `has_lost_members`, `is_rebuilding` and `can_grow`. */
void stack_read_array(const Disks *disks, const Disk *array, RaidFacts *facts);
