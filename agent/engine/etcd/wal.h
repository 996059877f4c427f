/* Reading the cluster and member ids from etcd's write-ahead log, without starting etcd. */
#pragma once

#include "engine/ops.h"

/* There is data exactly when wal/ holds a log: a failed first start leaves other files behind. */
int wal_read_identity(const char *member_directory, EngineData *ret, Error *err);

/* From the first bytes of a log file. */
bool wal_parse_identity(const uint8_t *bytes, size_t size, EngineData *ret);
