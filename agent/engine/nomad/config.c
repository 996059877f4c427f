#include "engine/nomad/config.h"

static const Key keys[] = {
    KEY(NomadConfig, "DataDirectory", KEY_PATH, data_directory, .fallback = "/var/lib/nomad/data"),
    KEY(NomadConfig, "Binary", KEY_TEXT, binary, .fallback = "nomad"),
    KEY(NomadConfig, "ConfigDirectory", KEY_PATH, config_directory),
    KEY(NomadConfig, "Region", KEY_NAME, region, .fallback = "global"),
    KEY(NomadConfig, "Datacenter", KEY_NAME, datacenter, .fallback = "dc1"),
    KEY(NomadConfig, "Port", KEY_NUMBER, port, .fallback = "4646", .least = 1, .most = 65533),
    KEY(NomadConfig, "TLS", KEY_CHOICE, tls, .fallback = "auto", .choices = "auto off"),
    KEY(NomadConfig, "CAFile", KEY_PATH, ca_file),
    KEY(NomadConfig, "CAKeyFile", KEY_PATH, ca_key_file),
    KEY(NomadConfig, "ServerNames", KEY_LIST, server_names),
    KEY(NomadConfig, "VerifyHTTPSClient", KEY_BOOL, verify_https_client, .fallback = "yes"),
    KEY(NomadConfig, "ACL", KEY_BOOL, acl),
    KEY(NomadConfig, "DrainDeadline", KEY_DURATION, drain_deadline, .fallback = "5min", WAIT_RANGE),
    KEY(NomadConfig, "PruneAfter", KEY_DURATION, prune_after, .fallback = "5min", WAIT_RANGE),
    BACKUP_KEYS(NomadConfig),
    { 0 },
};

const KeyTable nomad_keys = { "Nomad", keys, sizeof(NomadConfig) };
