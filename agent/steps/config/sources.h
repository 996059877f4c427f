/* Gathering and checking the configuration, for the config step and for the commands that need it too. */
#pragma once

#include "config/config.h"
#include "node/node.h"
#include "node/paths.h"

#define USER_DATA_SOURCE "user-data"

/* Parses, then lets every layer check its own keys. Offline. */
int sources_check(const Sources *sources, Config **ret, Error *err);

/* The same checks, going on after each mistake. The result has its `mistakes` and `warnings` filled in. */
Config *sources_review(const Sources *sources);

/* A file that the user named, which may be wrapped as user data is. */
int sources_add_named_file(Sources *sources, const char *path, Error *err);

/* For a command: the named file if there is one; else the files as they are now, with the credential and the
 * user data that this boot found. */
int sources_gather_offline(const Paths *paths, const char *config_file, Sources *sources, Error *err);

/* Replaces any user data among the sources with the platform's. -ENOMEDIUM, with nothing replaced, on a
 * plain VM that has no seed. */
int sources_fetch_user_data(const Config *local, Sources *sources, Error *err);

/* Asks the platform, if it has a metadata service, who this node is. */
int identify_by_platform(const Config *local, Node *node, Error *err);

/* Applies Id=, or falls back on the machine's own identity. */
int identify_by_config(const Config *config, Node *node, Error *err);

const Source *sources_find_user_data(const Sources *sources);
