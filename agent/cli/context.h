/* The configuration and identity that a command works with. */
#pragma once

#include "config/config.h"
#include "node/node.h"
#include "node/paths.h"

#define CONFIG_IS_UNREAD "muster has not read all of its configuration yet; see muster status"

typedef struct Context {
    Paths paths;
    Config *config;
    Node node;
} Context;

/* The named file; else what a `muster run` is running with; else what a boot would read now. */
int context_load_config(Context *context, const char *config_file, Error *err);

/* Its first half, which finds the paths and the texts. */
int context_load_sources(Context *context, const char *config_file, Sources *sources, Error *err);

/* From this boot's record, else from the platform. */
int context_identify(Context *context, Error *err);

/* For a command that acts through the running muster, which cannot be given another configuration: fails
 * unless the file, if one is named, is among those that it reads. */
int context_check_reads(const Sources *in_use, const char *config_file, Error *err);

void context_clear(Context *context);
#define auto_context CLEANUP(context_clear)
