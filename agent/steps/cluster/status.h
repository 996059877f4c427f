/* The cluster step's part of its record: what the other steps, `muster status` and /metrics go by. */
#pragma once

#include "io/json.h"

typedef enum {
    HEALTH_UNAVAILABLE,
    HEALTH_DEGRADED,
    HEALTH_HEALTHY
} ClusterHealth;

typedef enum {
    DEPARTURE_NONE,
    DEPARTURE_LEAVING,
    DEPARTURE_LAST_VOTER, /* it was to leave, and stays */
    DEPARTURE_LEFT
} DeparturePhase;

/* It borrows its texts. What is not known is NULL or 0; `type` is NULL until the first turn has ended. */
typedef struct ClusterStatus {
    const char *type, *name, *role, *address, *cluster_id, *member_id;
    const char *concern, *alarm, *certificate_problem;
    const char *turn_holder, *turn_purpose, *turn; /* the last is what this node does about the turn */
    uint64_t voters, voters_up, size, set_aside;
    uint64_t certificate_expires, ca_expires, last_snapshot; /* in seconds since 1970 */
    uint64_t last_verified_snapshot;                         /* likewise */
    const char *snapshot_problem;
    bool is_new;    /* it was no member when this boot began */
    bool was_ready; /* in this boot, so the boot's deadline no longer applies */
    bool live, ready, whole, leader;
    ClusterHealth health;
    DeparturePhase departure;
} ClusterStatus;

json_object *cluster_status_to_json(const ClusterStatus *status);

/* `facts` may be NULL. */
ClusterStatus cluster_status_from_json(json_object *facts);

/* For `muster status`. Kept out of the record, which would change at every turn. `facts` may be NULL. */
void cluster_status_add_ages(json_object *facts, time_t now);
