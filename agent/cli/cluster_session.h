/* What the commands that look after a cluster start from. */
#pragma once

#include "cli/context.h"
#include "cli/options.h"
#include "steps/cluster/node_host.h"

typedef struct ClusterSession {
    Context context;
    NodeHost *node_host;
    Engine *engine; /* NULL with --store, which works on a machine that is no member */
    RosterSource *rosters;
    RosterSource of_option;  /* the store that --store names */
    Roster *roster;          /* after session_read_roster() */
    bool roster_is_stand_in; /* for one that the store has lost */
    StrList unproven;        /* after session_check_lost(): the old voters that may still be running */
} ClusterSession;

/* Returns EXIT_SUCCESS, or prints the fault and returns the status to exit with. */
int session_open(ClusterSession *session, const Options *options);

/* A roster that is absent or forgotten is -ENOENT. */
int session_read_roster(ClusterSession *session, Error *err);

/* A member's own copy comes first, so that the store need not be up. In a rotation it may be a moment behind.
 */
int session_read_secrets(ClusterSession *session, json_object **ret, Error *err);

/* What this node's data tells of its cluster, without the store; or NULL. The caller frees it. */
Roster *session_recall_roster(Engine *engine);

/* The roster that a founding, a restore or a forgetting would replace; NULL if there is none. */
int session_read_previous(ClusterSession *session, Error *err);

/* Does that, and fails unless this is a voter and no majority of the cluster runs. */
int session_check_lost(ClusterSession *session, Error *err);

void session_warn_of_unproven(const ClusterSession *session);

void session_clear(ClusterSession *session);
#define auto_session CLEANUP(session_clear)
