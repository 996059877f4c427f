/* An etcd that muster did not start. It keeps running as it is; muster's own takes over once it has ended. */
#pragma once

#include "engine/etcd/state.h"

/* 1 if some process has the member's log open for writing, 0 if none, or negative. */
int etcd_data_is_held(const Etcd *etcd, Error *err);

int etcd_prepare_adoption(Engine *engine, const Roster *known, EngineData *data, Error *err);
