/* The real machine behind the cluster loop's Host table. */
#pragma once

#include "engine/ops.h"
#include "steps/step.h"

/* An engine with its host and store. */
typedef struct Machinery Machinery;

/* With `step` NULL it can only look: starting and stopping fail. The other arguments are borrowed. */
Machinery *machinery_new(const Config *config, const Node *node, const Paths *paths, const Step *step);
void machinery_free(Machinery *machinery);
DEFINE_CLEANUP(Machinery *, machinery_free)
#define auto_machinery CLEANUP(machinery_freep)

/* Lends the engine. Fails, to be tried again, while the node's address is not there. */
int machinery_engine(Machinery *machinery, Engine **ret, Error *err);

/* Lends an engine that has no address and no store, and so is good only for its data. Not for a Machinery
 * that machinery_engine() is used on. */
Engine *machinery_offline_engine(Machinery *machinery);

/* The volume's mount point or bind target under which `path` lies, lent; else NULL. */
const char *volume_mount_above(const VolumeConfig *volume, const char *path);
