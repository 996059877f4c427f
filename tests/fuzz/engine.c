/* What the engines' APIs answer, as canned replies. */
#include "canned.h"
#include "fuzz.h"

#include "engine/etcd/api.h"
#include "engine/nomad/api.h"
#include "engine/swarm/nodes.h"

static void ask_etcd(Error *err) {
    static Config config;
    static const EtcdConfig etcd_section = { .tls = "none" };
    char secrets_file[] = "/nonexistent/secrets.json";
    Etcd etcd = { .base = { .self = { "127.0.0.1", 1, 2 }, .config = &config },
                  .config = &etcd_section,
                  .secrets_file = secrets_file };
    auto_membership EtcdMembership membership = { 0 };
    EtcdStatus status;
    PeerView peer = { 0 };

    if (explained(etcd_status(&etcd, &etcd.base.self, &status, err), err) >= 0)
        REQUIRE(status.cluster_id[0] && status.member_id[0]);
    if (explained(etcd_list(&etcd, &etcd.base.self, &membership, err), err) >= 0)
        FOR_EACH (member, &membership.members)
            REQUIRE(str_only(member->id, DIGITS "abcdef"));
    etcd_probe(&etcd.base, &etcd.base.self, &peer);
}

static void ask_docker(Error *err) {
    Docker docker = { .socket = "/nonexistent" };
    SwarmNodes nodes = { 0 };

    if (explained(docker_list_nodes(&docker, &nodes, err), err) >= 0) {
        (void) explained(docker_set_role(&docker, nodes.items[0].id, "manager", err), err);
        (void) explained(docker_copy_labels(&docker, nodes.items[0].id, err), err);
    }
    swarm_nodes_clear(&nodes);
}

static void ask_nomad(Error *err) {
    static const NomadConfig config = { .region = "global" };
    char token[] = "token";
    Nomad nomad = {
        .base.self = { "127.0.0.1", 1, 2 }, .config = &config, .data.member_id = "c1", .token = token
    };
    const Endpoint *agent = &nomad.base.self;
    auto_members Members clients = { 0 };
    NomadServers servers = { 0 };
    NomadStatus status;
    NomadClient client;

    (void) explained(nomad_get_status(&nomad, agent, &status, err), err);
    (void) explained(nomad_get_raft(&nomad, agent, &servers, err), err);
    (void) explained(nomad_get_pool(&nomad, agent, &servers, err), err);
    (void) explained(nomad_get_peers(&nomad, agent, &servers, err), err);
    (void) explained(nomad_list_clients(&nomad, agent, false, &clients, err), err);
    (void) explained(nomad_get_client(&nomad, &client, err), err);
    (void) explained(nomad_count_allocations(&nomad, &client, err), err);
    free(servers.items);
}

void fuzz_engine(const char *data, size_t size) {
    canned_replies_set(data, size);
    ask_etcd(&(Error){ 0 });
    ask_docker(&(Error){ 0 });
    ask_nomad(&(Error){ 0 });
}
