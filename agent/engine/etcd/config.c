#include "engine/etcd/config.h"

static const Key keys[] = {
    KEY(EtcdConfig, "DataDirectory", KEY_PATH, data_directory, .fallback = "/var/lib/etcd/data",
        .varies = true),
    KEY(EtcdConfig, "Binary", KEY_TEXT, binary, .fallback = "etcd"),
    KEY(EtcdConfig, "ClientPort", KEY_NUMBER, client_port, .fallback = "2379", PORT_RANGE),
    KEY(EtcdConfig, "PeerPort", KEY_NUMBER, peer_port, .fallback = "2380", PORT_RANGE),
    KEY(EtcdConfig, "TLS", KEY_CHOICE, tls, .fallback = "auto", .choices = "auto provided off"),
    KEY(EtcdConfig, "ServerNames", KEY_LIST, server_names),
    KEY(EtcdConfig, "CAFile", KEY_PATH, ca_file),
    KEY(EtcdConfig, "CAKeyFile", KEY_PATH, ca_key_file),
    KEY(EtcdConfig, "CertFile", KEY_PATH, cert_file),
    KEY(EtcdConfig, "KeyFile", KEY_PATH, key_file),
    KEY(EtcdConfig, "PeerCAFile", KEY_PATH, peer_ca_file),
    KEY(EtcdConfig, "PeerCertFile", KEY_PATH, peer_cert_file),
    KEY(EtcdConfig, "PeerKeyFile", KEY_PATH, peer_key_file),
    KEY(EtcdConfig, "Option", KEY_PAIRS, options),
    KEY(EtcdConfig, "Defragment", KEY_BOOL, defragment, .fallback = "yes"),
    BACKUP_KEYS(EtcdConfig),
    { 0 },
};

const KeyTable etcd_keys = { "Etcd", keys, sizeof(EtcdConfig) };
