/* A Nomad client's standing, and its drain. */
#pragma once

#include "engine/nomad/state.h"

/* Of one that runs. */
Standing nomad_observe_client(Nomad *nomad, Error *why);

int nomad_tend_client(Nomad *nomad, Error *err);

/* One move of the drain; sets `drained` once nothing runs here. */
int nomad_leave_as_client(Nomad *nomad, Error *err);
