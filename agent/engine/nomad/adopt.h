/* Taking over a Nomad that was set up by hand. */
#pragma once

#include "engine/nomad/state.h"

/* As in MembershipOps. */
int nomad_prepare_adoption(Engine *engine, const Roster *known, EngineData *data, Error *err);
int nomad_record_adoption(Engine *engine, Error *err);
