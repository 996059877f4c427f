/* The [Swarm] section. */
#pragma once

#include "engine/backup_keys.h"

typedef struct SwarmConfig {
    const Section *source;
    const char *socket, *data_directory, *config_file, *listen_address, *availability;
    uint64_t port, subnet_size;
    StrList labels, address_pools;
    bool auto_lock;
    Usec prune_after;
    BackupConfig backup;
} SwarmConfig;

extern const KeyTable swarm_keys;

/* The checks that the keys cannot make one by one. */
int swarm_check_config(const Config *config, Error *err);

static inline const SwarmConfig *swarm_config(const Config *config) {
    return config_values(config, &swarm_keys);
}
