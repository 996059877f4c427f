/* What the commands that look after a cluster start from. */
#pragma once

#include "cli/context.h"
#include "cli/options.h"
#include "steps/cluster/node_host.h"

typedef struct Care {
    Context context;
    Machinery *machinery;
    Engine *engine; /* NULL with --store, which works on a machine that is no member */
    Store *store;
    Roster *roster; /* after care_read_roster() */
} Care;

/* Returns EXIT_SUCCESS, or prints the fault and returns the status to exit with. */
int care_open(Care *care, const Options *options);

/* A roster that is absent or forgotten is -ENOENT. */
int care_read_roster(Care *care, Error *err);

/* Reads the roster, if there is one, and fails unless this is a voter and no majority of the cluster runs. */
int care_check_lost(Care *care, Error *err);

void care_clear(Care *care);
#define auto_care CLEANUP(care_clear)
