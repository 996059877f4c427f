/* What the engines' APIs answer, as canned replies. */
#include "canned.h"
#include "fuzz.h"

#include "cluster/etcd/api.h"
#include "cluster/swarm/api.h"

static void ask_etcd(Error *err) {
    Etcd etcd = { .base.self = { "127.0.0.1", 1, 2 } };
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

void fuzz_engine(const char *data, size_t size) {
    canned_replies_set(data, size);
    ask_etcd(&(Error){ 0 });
    ask_docker(&(Error){ 0 });
}
