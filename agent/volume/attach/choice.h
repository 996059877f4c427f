/* Which disk of a pool this node has chosen. The choice is on the root disk before the cloud is asked, so a
 * restart asks for the same disk, and a reboot finds it without the cloud. */
#pragma once

#include "config/config.h"
#include "node/node.h"
#include "node/paths.h"

/* The Device= of the chosen disk; NULL for a volume that names no pool, or if this node has not chosen. */
char *choice_read(const VolumeConfig *volume, const Node *node, const Paths *paths);

/* `hardware` is the Device= by which the machine knows that disk, if not by `chosen`; else NULL. */
int choice_write(const VolumeConfig *volume, const Node *node, const Paths *paths, const char *chosen,
                 const char *hardware, Error *err);

/* For a Device= such as /dev/nvme1n1, which may be another disk after a reboot: notes which disk it is now.
 * That disk is then the volume's for as long as the machine has it. */
int choice_pin(const VolumeConfig *volume, const Paths *paths, Error *err);

/* What to look for among the machine's disks. Never NULL. */
char *choice_on_machine(const VolumeConfig *volume, const Node *node, const Paths *paths);

/* A configuration in which each pool is replaced by the chosen disk, for matching the machine's disks. */
typedef struct Resolved {
    Config config; /* borrows from the original */
    StrList devices;
} Resolved;

Resolved choices_resolve(const Config *config, const Node *node, const Paths *paths);
void resolved_clear(Resolved *resolved);
#define auto_resolved CLEANUP(resolved_clear)
