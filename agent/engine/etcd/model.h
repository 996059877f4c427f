/* What etcd says of itself and its cluster. Ids are hexadecimal here, as its logs and etcdctl show them. */
#pragma once

#include "roster/member.h"

typedef struct EtcdStatus {
    char cluster_id[ID_SIZE], member_id[ID_SIZE];
    char leader_id[ID_SIZE]; /* "" without a leader */
    bool learner;
    const char *alarm;       /* static; NULL without one */
    uint64_t alarmed_member; /* the first for which NOSPACE was raised */
    uint64_t revision;
    uint64_t size, size_in_use; /* of its file */
    uint64_t applied_index;     /* 0 if it does not say */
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
