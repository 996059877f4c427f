/* Attach=yes: observe, decide and act, until the cloud has given this VM the volume's disk. The caller owns
 * the pace, and stops once the disk is there. */
#pragma once

#include "config/config.h"
#include "node/node.h"
#include "node/paths.h"
#include "volume/attach/decide.h"

/* Offline: whether Attach= and Device= go together. */
int attach_check_config(const VolumeConfig *volume, Error *err);

typedef struct Attacher Attacher;

/* Does no I/O, and borrows its arguments. `volume` is one of the configuration's. */
Attacher *attacher_new(const Config *config, const VolumeConfig *volume, const Node *node, const Paths *paths,
                       Clock *clock);
void attacher_free(Attacher *attacher);
DEFINE_CLEANUP(Attacher *, attacher_free)
#define auto_attacher CLEANUP(attacher_freep)

/* Observes and decides; changes nothing. */
AttachDecision attacher_consider(Attacher *attacher);

/* Also acts, once. If that fails, the decision becomes a wait or a refusal that gives the cause. */
AttachDecision attacher_turn(Attacher *attacher);
