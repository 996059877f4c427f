/* The keys for snapshots, which the section of each engine that has them takes. */
#pragma once

#include "config/config.h"

typedef struct BackupConfig {
    Usec every;    /* 0 for only by hand */
    uint64_t keep; /* 0 to thin them out by age */
    const char *store, *restore_from;
} BackupConfig;

/* For a struct with a BackupConfig named `backup`. */
#define BACKUP_KEYS(values)                                                                                  \
    KEY(values, "SnapshotEvery", KEY_DURATION, backup.every, .fallback = "1h", .choices = "never",           \
        .least = SECOND, .most = 31 * (24 * HOUR)),                                                          \
        KEY(values, "SnapshotKeep", KEY_NUMBER, backup.keep, .least = 1, .most = 1000),                      \
        KEY(values, "SnapshotStore", KEY_TEXT, backup.store, .has_forms = true),                             \
        KEY(values, "RestoreFrom", KEY_TEXT, backup.restore_from, .has_forms = true)
