/* The texts that a configuration is merged from, in order. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define SOURCE_SIZE_MAX (64 * KIB)
enum {
    SOURCE_COUNT_MAX = 64
};

typedef struct Source {
    char *name; /* what stands before ":line:" in a message */
    Buffer text;
} Source;

typedef struct Sources {
    Source *items;
    size_t count;
} Sources;

void sources_clear(Sources *sources);
#define auto_sources CLEANUP(sources_clear)

int sources_add(Sources *sources, const char *name, const char *text, size_t size, Error *err);
void sources_drop_last(Sources *sources);

/* Adds whichever exist of muster.conf, muster.conf.d's files and the credential muster.conf. After an error
 * the readable ones have still been added. $CONFIGURATION_DIRECTORY stands in for /etc/muster. */
int sources_add_local(Sources *sources, Error *err);

/* Hands the sources from one step to the next, byte for byte, in a file that only its owner reads. */
int sources_save(const Sources *sources, const char *path, Error *err);
int sources_load(Sources *sources, const char *path, Error *err);
