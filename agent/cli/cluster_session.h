/* What the commands that look after a cluster start from. */
#pragma once

#include "cli/context.h"
#include "cli/options.h"
#include "steps/cluster/node_host.h"

typedef struct ClusterSession {
    Context context;
    NodeHost *node_host;
    Engine *engine; /* NULL with --store, which works on a machine that is no member */
    Store *store;
    Roster *roster; /* after session_read_roster() */
} ClusterSession;

/* Returns EXIT_SUCCESS, or prints the fault and returns the status to exit with. */
int session_open(ClusterSession *session, const Options *options);

/* A roster that is absent or forgotten is -ENOENT. */
int session_read_roster(ClusterSession *session, Error *err);

/* Reads the roster, if there is one, and fails unless this is a voter and no majority of the cluster runs. */
int session_check_lost(ClusterSession *session, Error *err);

void session_clear(ClusterSession *session);
#define auto_session CLEANUP(session_clear)
