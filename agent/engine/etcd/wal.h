/* Reading the cluster and member ids from etcd's write-ahead log, without starting etcd. */
#pragma once

#include "engine/ops.h"

/* Any file counts as data. It is incomplete unless there is both a log with a sound head and a database. */
int wal_read_identity(const char *member_directory, EngineData *ret, Error *err);

/* From the first bytes of a log file. */
bool wal_parse_identity(const uint8_t *bytes, size_t size, EngineData *ret);
