/* The commands. Each takes its parsed options and returns the exit status. */
#pragma once

#include <sysexits.h>

#include "cli/options.h"

int check_verb(const Options *options);
int plan_verb(const Options *options);
int status_verb(const Options *options);
int disks_verb(const Options *options);
int wipe_verb(const Options *options);
int up_verb(const Options *options);
int rotate_ca_verb(const Options *options);
int run_verb(const Options *options);
int members_verb(const Options *options);
int maintenance_verb(const Options *options);
int restart_verb(const Options *options);
int leave_verb(const Options *options);
int remove_verb(const Options *options);
int found_verb(const Options *options);
int found_if_absent(const Options *options);
int adopt_verb(const Options *options);
int secrets_verb(const Options *options);
int forget_verb(const Options *options);
int client_cert_verb(const Options *options);
int kubeconfig_verb(const Options *options);
int snapshot_verb(const Options *options);
int restore_verb(const Options *options);
int report_verb(const Options *options);
int clean_verb(const Options *options);

/* For the units. */
int step_verb(const Options *options);
int engine_verb(const Options *options);
int relay_verb(const Options *options);
int hold_verb(const Options *options);
int guard_verb(const Options *options);
