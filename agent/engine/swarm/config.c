#include "engine/swarm/config.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "base/files.h"
#include "engine/swarm/model.h"
#include "node/address.h"

static const Key keys[] = {
    KEY(SwarmConfig, "Socket", KEY_PATH, socket, .fallback = "/run/docker.sock"),
    KEY(SwarmConfig, "DataDirectory", KEY_PATH, data_directory, .fallback = "/var/lib/docker"),
    KEY(SwarmConfig, "ConfigFile", KEY_PATH, config_file, .fallback = "/etc/docker/daemon.json"),
    KEY(SwarmConfig, "Port", KEY_NUMBER, port, .fallback = "2377", PORT_RANGE),
    KEY(SwarmConfig, "ListenAddress", KEY_TEXT, listen_address),
    KEY(SwarmConfig, "Label", KEY_PAIRS, labels, .literal = true),
    KEY(SwarmConfig, "Availability", KEY_CHOICE, availability, .fallback = "active",
        .choices = "active pause drain"),
    KEY(SwarmConfig, "AddressPool", KEY_LIST, address_pools),
    KEY(SwarmConfig, "SubnetSize", KEY_NUMBER, subnet_size, .fallback = "24", .least = 8, .most = 29),
    KEY(SwarmConfig, "AutoLock", KEY_BOOL, auto_lock, .fallback = "no"),
    KEY(SwarmConfig, "PruneAfter", KEY_DURATION, prune_after, .fallback = "5min", WAIT_RANGE),
    BACKUP_KEYS(SwarmConfig),
    { 0 },
};

const KeyTable swarm_keys = { "Swarm", keys, sizeof(SwarmConfig) };

enum {
    LABEL_SIZE_MAX = 1024,
    SOCKET_PATH_MAX = 107
};

static int check_labels(const SwarmConfig *swarm, Error *err) {
    auto_strlist StrList names = { 0 };

    FOR_EACH (label, &swarm->labels) {
        auto_free char *name = str_ndup(*label, strcspn(*label, "="));
        if (!str_only(name, LETTERS DIGITS "._-/") || str_after(name, LABEL_PREFIX))
            return section_error(swarm->source, "Label", err,
                                 "Label=%.64s: a name holds letters, digits, '.', '_', '-' and '/', and does "
                                 "not start with " LABEL_PREFIX,
                                 name);
        if (strlen(*label) > LABEL_SIZE_MAX)
            return section_error(swarm->source, "Label", err, "Label=%.64s: a label is at most %d bytes long",
                                 name, LABEL_SIZE_MAX);
        if (strlist_has(&names, name))
            return section_error(swarm->source, "Label", err, "Label=%.64s is set twice; keep one", name);
        strlist_add(&names, name);
    }
    return 0;
}

static int check_pools(const SwarmConfig *swarm, Error *err) {
    if (section_has(swarm->source, "SubnetSize") && swarm->address_pools.count == 0)
        return section_error(swarm->source, "SubnetSize", err,
                             "SubnetSize= has no effect without AddressPool=");

    FOR_EACH (pool, &swarm->address_pools) {
        const char *slash = strchr(*pool, '/');
        auto_free char *address = str_ndup(*pool, strcspn(*pool, "/"));
        uint64_t bits = 0;
        if (!slash || inet_pton(AF_INET, address, &(struct in_addr){ 0 }) != 1 ||
            !str_to_u64(slash + 1, &bits) || bits == 0 || bits > 32)
            return section_error(swarm->source, "AddressPool", err,
                                 "AddressPool=%.64s: expected an IPv4 network such as 10.128.0.0/16", *pool);
        if (bits > swarm->subnet_size)
            return section_error(swarm->source, "AddressPool", err,
                                 "AddressPool=%s is smaller than one subnet of SubnetSize=%" PRIu64, *pool,
                                 swarm->subnet_size);
    }
    return 0;
}

/* The stamp lies beside the swarm's state, and must travel with it. */
static int check_volumes(const Config *config, Error *err) {
    auto_free char *state = path_join(swarm_config(config)->data_directory, "swarm");

    FOR_EACH (volume, &config->volumes) {
        const char *key = volume->where && path_within(volume->where, state) ? "Where" : NULL;
        FOR_EACH (bind, &volume->bind)
            if (strchr(*bind, ':') && path_within(strchr(*bind, ':') + 1, state))
                key = "Bind";
        if (key)
            return section_error(volume->source, key, err, "%s=: put all of %s on the volume, not %s alone",
                                 key, swarm_config(config)->data_directory, state);
    }
    return 0;
}

int swarm_check_config(const Config *config, Error *err) {
    const SwarmConfig *swarm = swarm_config(config);

    if (swarm->backup.restore_from && cluster_is_storeless(config))
        return section_error(swarm->source, "RestoreFrom", err,
                             "RestoreFrom=: restoring a swarm needs a Store=");
    if (strlen(swarm->socket) > SOCKET_PATH_MAX)
        return section_error(swarm->source, "Socket", err,
                             "Socket=: a socket's path is at most %d bytes long", SOCKET_PATH_MAX);
    if (swarm->listen_address && address_check_setting(swarm->listen_address, err) < 0)
        return section_error(swarm->source, "ListenAddress", err, "ListenAddress=: %s", err->text);

    int r = check_labels(swarm, err);
    if (r >= 0)
        r = check_pools(swarm, err);
    return r < 0 ? r : check_volumes(config, err);
}
