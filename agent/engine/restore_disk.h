/* The steps of staging a restore that work through descriptors, and not by names. */
#pragma once

#include "engine/backups.h"

/* In the staging directory, what lies under any other name is whole and synced. */
#define RESTORE_PARTIAL "partial"

/* Keeps other restores on this node out, and the agent from discarding what is staged. Gives a descriptor. */
int restore_lock(Engine *engine, Error *err);

/* BackupOps.build, into RESTORE_PARTIAL within `top`. */
int restore_build(const char *top, Engine *engine, const SnapshotFile *file, uint64_t *floor, Error *err);

int restore_sync(const char *top, Error *err);
