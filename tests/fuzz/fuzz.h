/* One libFuzzer program holds every target; $MUSTER_FUZZ names the one to run. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* The input is in an allocation of exactly its size, with no NUL after it. */
typedef void FuzzTarget(const char *data, size_t size);

FuzzTarget fuzz_config, fuzz_user_data, fuzz_redact, fuzz_roster, fuzz_stamp, fuzz_cloud, fuzz_engine,
    fuzz_dns, fuzz_wal, fuzz_superblock, fuzz_health, fuzz_drive, fuzz_snapshot, fuzz_nomad_settings,
    fuzz_secrets, fuzz_snapshot_name, fuzz_swarm_log;

__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *claim);
#define REQUIRE(claim) ((claim) ? (void) 0 : fuzz_fail(__FILE__, __LINE__, #claim))

/* Every refusal must say why. Empties `err` for the next call, and returns `result`. */
int explained(int result, Error *err);
