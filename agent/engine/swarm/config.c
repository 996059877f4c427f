#include "engine/swarm/config.h"

static const Key keys[] = {
    KEY(SwarmConfig, "Socket", KEY_PATH, socket, .fallback = "/run/docker.sock"),
    KEY(SwarmConfig, "DataDirectory", KEY_PATH, data_directory, .fallback = "/var/lib/docker"),
    KEY(SwarmConfig, "ConfigFile", KEY_PATH, config_file, .fallback = "/etc/docker/daemon.json"),
    KEY(SwarmConfig, "Port", KEY_NUMBER, port, .fallback = "2377", PORT_RANGE),
    KEY(SwarmConfig, "ListenAddress", KEY_TEXT, listen_address),
    KEY(SwarmConfig, "Label", KEY_PAIRS, labels),
    KEY(SwarmConfig, "Availability", KEY_CHOICE, availability, .fallback = "active",
        .choices = "active pause drain"),
    KEY(SwarmConfig, "AddressPool", KEY_LIST, address_pools),
    KEY(SwarmConfig, "SubnetSize", KEY_NUMBER, subnet_size, .fallback = "24", .least = 8, .most = 29),
    KEY(SwarmConfig, "AutoLock", KEY_BOOL, auto_lock, .fallback = "no"),
    KEY(SwarmConfig, "PruneAfter", KEY_DURATION, prune_after, .fallback = "5min", WAIT_RANGE),
    { 0 },
};

const KeyTable swarm_keys = { "Swarm", keys, sizeof(SwarmConfig) };
