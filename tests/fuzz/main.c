#include <stdio.h>

#include "fuzz.h"

/* Each has its seeds in seeds/NAME. */
static const struct {
    const char *name;
    FuzzTarget *run;
} targets[] = {
    { "config", fuzz_config },
    { "user-data", fuzz_user_data },
    { "redact", fuzz_redact },
    { "roster", fuzz_roster },
    { "stamp", fuzz_stamp },
    { "cloud", fuzz_cloud },
    { "engine", fuzz_engine },
    { "dns", fuzz_dns },
    { "wal", fuzz_wal },
    { "superblock", fuzz_superblock },
    { "health", fuzz_health },
    { "drive", fuzz_drive },
    { "snapshot", fuzz_snapshot },
    { "nomad-settings", fuzz_nomad_settings },
    { "secrets", fuzz_secrets },
    { "snapshot-name", fuzz_snapshot_name },
    { "swarm-log", fuzz_swarm_log },
};

static FuzzTarget *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const char *data, size_t size);

void fuzz_fail(const char *file, int line, const char *claim) {
    (void) fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, claim);
    abort();
}

int explained(int result, Error *err) {
    REQUIRE(result >= 0 || err->text[0]);
    err->text[0] = '\0';
    return result;
}

/* Without a target, lists them. */
int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv) {
    const char *name = getenv("MUSTER_FUZZ");

    for (size_t i = 0; i < ELEMENTS(targets); i++)
        if (!name)
            (void) puts(targets[i].name);
        else if (str_eq(name, targets[i].name))
            chosen = targets[i].run;
    if (!name)
        exit(EXIT_SUCCESS);
    REQUIRE(chosen);

    /* Nothing may be written where a real muster would read it. */
    return setenv("RUNTIME_DIRECTORY", "/dev/null/none", 1);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    chosen(data, size);
    return 0;
}
