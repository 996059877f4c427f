/* Attach=yes in the volumes and hotplug steps. */
#pragma once

#include "steps/step.h"
#include "volume/run.h"

/* As volume_run(), for a site with the step's own configuration. With Attach=yes and no disk, it then stays
 * until the cloud has provided one, or never will. The cloud is not asked about a disk that is there. */
void volume_attach_and_run(const Step *step, VolumeRun *run);

/* For `muster plan`: the row of a volume with Attach=yes whose disk is not there. */
void attaching_plan(const Config *config, const VolumeConfig *volume, const Node *node, const Paths *paths,
                    json_object *rows);
