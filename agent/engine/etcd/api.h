/* Calls to etcd's JSON gateway. Ids are hexadecimal here, as etcd's logs and etcdctl show them. */
#pragma once

#include "engine/etcd/state.h"

/* Short, because Raft silently drops a change that arrives while another is pending. */
#define ETCD_CALL_TIMEOUT (3 * SECOND)

typedef struct EtcdStatus {
    char cluster_id[ID_SIZE], member_id[ID_SIZE];
    char leader_id[ID_SIZE]; /* "" without a leader */
    bool learner;
    const char *alarm; /* static; NULL without one */
    uint64_t revision;
} EtcdStatus;

/* A membership, and the voter that vouched for it. */
typedef struct EtcdMembership {
    char cluster_id[ID_SIZE];
    Members members;
    Endpoint asked;
} EtcdMembership;

static inline void etcd_membership_clear(EtcdMembership *membership) {
    members_clear(&membership->members);
}
#define auto_membership CLEANUP(etcd_membership_clear)

char *etcd_url(const Etcd *etcd, const char *address, uint64_t port);

/* Puts etcd's own words into the error, last, where callers look for them. Returns -EREMOTE. */
int etcd_refusal(const char *origin, const char *message, Error *err);

/* Whether etcd refused a call for want of a user. */
bool etcd_is_denial(int result, const Error *err);

int etcd_status(Etcd *etcd, const Endpoint *member, EtcdStatus *ret, Error *err);

/* A call to this node's etcd whose reply is a stream of any length. It needs no leader. */
int etcd_stream(Etcd *etcd, const char *path, Sink sink, void *context, Error *err);

/* etcd writes down that an entry is committed only along with the next one. Until then, a power cut makes a
 * member forget its own promotion, or a peer's new address. This appends that next entry. */
int etcd_flush_log(Etcd *etcd, Error *err);

/* Lists after a quorum read, since a list alone comes from the member's own memory. */
int etcd_list(Etcd *etcd, const Endpoint *voter, EtcdMembership *ret, Error *err);

/* The same, from the first of the roster's other voters that has quorum in the roster's cluster. */
int etcd_list_from_others(Etcd *etcd, const Roster *roster, EtcdMembership *ret, Error *err);

/* From this node's own etcd if it can tell, else from the others. */
int etcd_list_from_any(Etcd *etcd, const Roster *roster, EtcdMembership *ret, Error *err);

/* After any failure of these, the change may still have been made: list again. */
int etcd_add_learner(Etcd *etcd, const Endpoint *voter, Error *err);
int etcd_promote(Etcd *etcd, const Endpoint *voter, const char *member_id, Error *err);
int etcd_remove(Etcd *etcd, const Endpoint *voter, const char *member_id, Error *err);
int etcd_transfer_leadership(Etcd *etcd, const char *successor_id, Error *err);
int etcd_update_peer_url(Etcd *etcd, const Endpoint *voter, const char *member_id, Error *err);

/* Whether the peer port takes this node's scheme and certificate. */
int etcd_greet_peer(Etcd *etcd, const Endpoint *peer, Error *err);

void etcd_probe(Engine *engine, const Endpoint *peer, PeerView *ret);

const Member *etcd_find_id(const Members *members, const char *member_id);
const Member *etcd_find_peer(const Members *members, const Endpoint *endpoint);
