/* The [Etcd] section. */
#pragma once

#include "engine/backup_keys.h"

typedef struct EtcdConfig {
    const Section *source;
    const char *data_directory, *binary, *tls;
    uint64_t client_port, peer_port;
    StrList server_names;
    const char *ca_file, *ca_key_file, *cert_file, *key_file;
    const char *peer_ca_file, *peer_cert_file, *peer_key_file;
    StrList options;
    bool defragment;
    BackupConfig backup;
} EtcdConfig;

extern const KeyTable etcd_keys;

static inline const EtcdConfig *etcd_config(const Config *config) {
    return config_values(config, &etcd_keys);
}
