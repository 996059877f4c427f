#include "config/keys.h"

#include "base/memory.h"

#define ROW(section_type, key, key_type, field, ...)                                                         \
    { .name = (key), .type = (key_type), .offset = offsetof(section_type, field), __VA_ARGS__ }
#define PORT .least = 1, .most = 65535
#define WAIT .least = SECOND, .most = 48 * HOUR

static const Key node_keys[] = {
    ROW(NodeConfig, "Platform", KEY_TEXT, platform, .fallback = "auto"),
    ROW(NodeConfig, "Id", KEY_NAME, id),
    ROW(NodeConfig, "Address", KEY_TEXT, address),
    ROW(NodeConfig, "Timeout", KEY_DURATION, timeout, .fallback = "15min", WAIT),
    ROW(NodeConfig, "Require", KEY_UNITS, require),
    ROW(NodeConfig, "RequireConfig", KEY_BOOL, require_config, .fallback = "no"),
    ROW(NodeConfig, "HealthPort", KEY_NUMBER, health_port, PORT),
    ROW(NodeConfig, "ReportTo", KEY_TEXT, report_to, .secret = true),
    ROW(NodeConfig, "AzureIdentity", KEY_TEXT, azure_identity),
    { 0 },
};

static const Key volume_keys[] = {
    ROW(VolumeConfig, "Device", KEY_TEXT, device, .required = true),
    ROW(VolumeConfig, "Where", KEY_PATH, where, .required = true),
    ROW(VolumeConfig, "Type", KEY_TEXT, type, .fallback = "ext4"),
    ROW(VolumeConfig, "Format", KEY_CHOICE, format, .fallback = "if-blank", .choices = "if-blank never"),
    ROW(VolumeConfig, "Options", KEY_LIST, options),
    ROW(VolumeConfig, "Owner", KEY_TEXT, owner),
    ROW(VolumeConfig, "Mode", KEY_TEXT, mode),
    ROW(VolumeConfig, "Grow", KEY_BOOL, grow, .fallback = "yes"),
    ROW(VolumeConfig, "Required", KEY_BOOL, required, .fallback = "yes"),
    ROW(VolumeConfig, "Attach", KEY_BOOL, attach, .fallback = "no"),
    ROW(VolumeConfig, "Bind", KEY_LIST, bind),
    ROW(VolumeConfig, "Before", KEY_UNITS, before),
    { 0 },
};

static const Key cluster_keys[] = {
    ROW(ClusterConfig, "Type", KEY_TEXT, type, .required = true),
    ROW(ClusterConfig, "Name", KEY_NAME, name, .required = true),
    ROW(ClusterConfig, "Role", KEY_CHOICE, role, .fallback = "voter", .choices = "voter worker"),
    ROW(ClusterConfig, "Size", KEY_NUMBER, size, .fallback = "1", .least = 1, .most = 15),
    ROW(ClusterConfig, "Store", KEY_TEXT, store),
    ROW(ClusterConfig, "Peers", KEY_LIST, peers),
    ROW(ClusterConfig, "Resolver", KEY_TEXT, resolver),
    ROW(ClusterConfig, "ReadyWhen", KEY_CHOICE, ready_when, .fallback = "member", .choices = "member full"),
    ROW(ClusterConfig, "Found", KEY_CHOICE, found, .fallback = "auto", .choices = "auto never"),
    ROW(ClusterConfig, "Founder", KEY_TEXT, founder),
    ROW(ClusterConfig, "TakeoverAfter", KEY_DURATION, takeover_after, .fallback = "1min", WAIT),
    ROW(ClusterConfig, "ReapAfter", KEY_DURATION, reap_after, .fallback = "2min", WAIT),
    ROW(ClusterConfig, "GoneAfter", KEY_DURATION, gone_after, .fallback = "10min", WAIT),
    ROW(ClusterConfig, "TerminationHook", KEY_TEXT, termination_hook),
    ROW(ClusterConfig, "CertificateLifetime", KEY_DURATION, certificate_lifetime, .fallback = "90d",
        .least = 10 * SECOND, .most = HOUR * 24 * 3650),
    { 0 },
};

static const Key etcd_keys[] = {
    ROW(EtcdConfig, "DataDirectory", KEY_PATH, data_directory, .fallback = "/var/lib/etcd/data"),
    ROW(EtcdConfig, "Binary", KEY_TEXT, binary, .fallback = "etcd"),
    ROW(EtcdConfig, "ClientPort", KEY_NUMBER, client_port, .fallback = "2379", PORT),
    ROW(EtcdConfig, "PeerPort", KEY_NUMBER, peer_port, .fallback = "2380", PORT),
    ROW(EtcdConfig, "TLS", KEY_CHOICE, tls, .fallback = "auto", .choices = "auto provided off"),
    ROW(EtcdConfig, "ServerNames", KEY_LIST, server_names),
    ROW(EtcdConfig, "CAFile", KEY_PATH, ca_file),
    ROW(EtcdConfig, "CAKeyFile", KEY_PATH, ca_key_file),
    ROW(EtcdConfig, "CertFile", KEY_PATH, cert_file),
    ROW(EtcdConfig, "KeyFile", KEY_PATH, key_file),
    ROW(EtcdConfig, "PeerCAFile", KEY_PATH, peer_ca_file),
    ROW(EtcdConfig, "PeerCertFile", KEY_PATH, peer_cert_file),
    ROW(EtcdConfig, "PeerKeyFile", KEY_PATH, peer_key_file),
    ROW(EtcdConfig, "Option", KEY_PAIRS, options),
    ROW(EtcdConfig, "SnapshotEvery", KEY_DURATION, snapshot_every, .least = SECOND, .most = 31 * (24 * HOUR)),
    ROW(EtcdConfig, "SnapshotKeep", KEY_NUMBER, snapshot_keep, .fallback = "24", .least = 1, .most = 1000),
    ROW(EtcdConfig, "SnapshotStore", KEY_TEXT, snapshot_store),
    ROW(EtcdConfig, "RestoreFrom", KEY_TEXT, restore_from),
    { 0 },
};

static const Key swarm_keys[] = {
    ROW(SwarmConfig, "Socket", KEY_PATH, socket, .fallback = "/run/docker.sock"),
    ROW(SwarmConfig, "DataDirectory", KEY_PATH, data_directory, .fallback = "/var/lib/docker"),
    ROW(SwarmConfig, "ConfigFile", KEY_PATH, config_file, .fallback = "/etc/docker/daemon.json"),
    ROW(SwarmConfig, "Port", KEY_NUMBER, port, .fallback = "2377", PORT),
    ROW(SwarmConfig, "ListenAddress", KEY_TEXT, listen_address),
    ROW(SwarmConfig, "Label", KEY_PAIRS, labels),
    ROW(SwarmConfig, "Availability", KEY_CHOICE, availability, .fallback = "active",
        .choices = "active pause drain"),
    ROW(SwarmConfig, "AddressPool", KEY_LIST, address_pools),
    ROW(SwarmConfig, "SubnetSize", KEY_NUMBER, subnet_size, .fallback = "24", .least = 8, .most = 29),
    ROW(SwarmConfig, "AutoLock", KEY_BOOL, auto_lock, .fallback = "no"),
    ROW(SwarmConfig, "PruneAfter", KEY_DURATION, prune_after, .fallback = "5min", WAIT),
    { 0 },
};

static const Key nomad_keys[] = {
    ROW(NomadConfig, "DataDirectory", KEY_PATH, data_directory, .fallback = "/var/lib/nomad/data"),
    ROW(NomadConfig, "Binary", KEY_TEXT, binary, .fallback = "nomad"),
    ROW(NomadConfig, "ConfigDirectory", KEY_PATH, config_directory),
    ROW(NomadConfig, "Region", KEY_NAME, region, .fallback = "global"),
    ROW(NomadConfig, "Datacenter", KEY_NAME, datacenter, .fallback = "dc1"),
    ROW(NomadConfig, "Port", KEY_NUMBER, port, .fallback = "4646", .least = 1, .most = 65533),
    ROW(NomadConfig, "TLS", KEY_CHOICE, tls, .fallback = "auto", .choices = "auto off"),
    ROW(NomadConfig, "ACL", KEY_BOOL, acl, .fallback = "no"),
    ROW(NomadConfig, "DrainDeadline", KEY_DURATION, drain_deadline, .fallback = "5min", WAIT),
    ROW(NomadConfig, "PruneAfter", KEY_DURATION, prune_after, .fallback = "5min", WAIT),
    { 0 },
};

static const Key signal_keys[] = {
    ROW(SignalConfig, "Type", KEY_TEXT, type, .required = true),
    ROW(SignalConfig, "URL", KEY_URL, url, .secret = true),
    ROW(SignalConfig, "Command", KEY_COMMAND, command, .secret = true),
    ROW(SignalConfig, "Stack", KEY_TEXT, stack),
    ROW(SignalConfig, "Resource", KEY_TEXT, resource),
    ROW(SignalConfig, "Hook", KEY_TEXT, hook),
    ROW(SignalConfig, "Token", KEY_TEXT, token, .secret = true),
    ROW(SignalConfig, "CAFile", KEY_PATH, ca_file),
    ROW(SignalConfig, "FailureDelay", KEY_DURATION, failure_delay, .most = 48 * HOUR),
    { 0 },
};

static const Key endpoints_keys[] = {
    ROW(EndpointsConfig, "Metadata", KEY_URL, metadata),
    ROW(EndpointsConfig, "Drive", KEY_PATH, drive),
    ROW(EndpointsConfig, "S3", KEY_URL, s3),
    ROW(EndpointsConfig, "S3Region", KEY_NAME, s3_region),
    ROW(EndpointsConfig, "EC2", KEY_URL, ec2),
    ROW(EndpointsConfig, "CloudFormation", KEY_URL, cloudformation),
    ROW(EndpointsConfig, "AutoScaling", KEY_URL, autoscaling),
    ROW(EndpointsConfig, "ARM", KEY_URL, arm),
    ROW(EndpointsConfig, "Blob", KEY_URL, blob),
    ROW(EndpointsConfig, "WireServer", KEY_URL, wire_server),
    ROW(EndpointsConfig, "GCE", KEY_URL, gce),
    ROW(EndpointsConfig, "GCS", KEY_URL, gcs),
    { 0 },
};

#define SINGLE(member)                                                                                       \
    static void *place_##member(Config *config, UNUSED const char *name) {                                   \
        return &config->member;                                                                              \
    }

SINGLE(node)
SINGLE(cluster)
SINGLE(etcd)
SINGLE(swarm)
SINGLE(nomad)
SINGLE(endpoints)

static void *place_volume(Config *config, const char *name) {
    VolumeConfig *volume = APPEND(&config->volumes);

    volume->name = name;
    return volume;
}

static void *place_signal(Config *config, const char *name) {
    SignalConfig *signal = APPEND(&config->signals);

    signal->name = name;
    return signal;
}

const SectionKind section_kinds[] = {
    { "Node", NAME_NEVER, node_keys, place_node },
    { "Volume", NAME_REQUIRED, volume_keys, place_volume },
    { "Cluster", NAME_NEVER, cluster_keys, place_cluster },
    { "Etcd", NAME_NEVER, etcd_keys, place_etcd },
    { "Swarm", NAME_NEVER, swarm_keys, place_swarm },
    { "Nomad", NAME_NEVER, nomad_keys, place_nomad },
    { "Signal", NAME_OPTIONAL, signal_keys, place_signal },
    { "Endpoints", NAME_NEVER, endpoints_keys, place_endpoints },
    { 0 },
};

const SectionKind *section_kind_find(const char *name) {
    for (const SectionKind *kind = section_kinds; kind->name; kind++)
        if (str_eq(kind->name, name))
            return kind;
    return NULL;
}

const Key *key_find(const SectionKind *kind, const char *name) {
    for (const Key *key = kind->keys; key->name; key++)
        if (str_eq(key->name, name))
            return key;
    return NULL;
}
