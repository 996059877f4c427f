/* The [Nomad] section. */
#pragma once

#include "engine/backup_keys.h"

typedef struct NomadConfig {
    const Section *source;
    const char *data_directory, *binary, *config_directory, *region, *datacenter, *tls;
    const char *ca_file, *ca_key_file;
    StrList server_names;
    bool verify_https_client;
    uint64_t port;
    bool acl; /* counts only if it is written; otherwise the cluster's secrets decide */
    Usec drain_deadline, prune_after;
    BackupConfig backup;
} NomadConfig;

extern const KeyTable nomad_keys;

static inline const NomadConfig *nomad_config(const Config *config) {
    return config_values(config, &nomad_keys);
}
