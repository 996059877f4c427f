/* The versions of an engine, and what is known of them before one starts. */
#pragma once

#include "base/error.h"
#include "roster/member.h"

/* A zeroed one is "not known". */
typedef struct Version {
    unsigned major, minor, patch;
} Version;

/* The first X.Y.Z in the text, which may be NULL. */
Version version_parse(const char *text);

static inline bool version_is_known(Version version) {
    return version.major > 0;
}

/* By X.Y alone. */
static inline bool version_is_later_release(Version a, Version b) {
    return a.major != b.major ? a.major > b.major : a.minor > b.minor;
}

/* Runs `binary --version`, and leaves `ret` "" if that tells nothing. */
void version_of_program(const char *binary, char ret[VERSION_SIZE]);

/* A member that answers, or this node's own as it last ran. */
typedef struct Witness {
    char who[2 * ID_SIZE]; /* a subject and its verb, which the version follows */
    Version version;
    Version cluster; /* what the members have agreed on, where the engine has that */
    bool is_own;
} Witness;

typedef struct VersionFacts {
    Version installed;
    bool has_data;
    const StrList *options; /* the operator's own flags for the engine, or NULL */
    struct {
        Witness *items;
        size_t count;
    } witnesses;
} VersionFacts;

/* A permanent error that names both versions, and then the way to go. */
PRINTF_LIKE(5)
int version_refuse(const char *engine, Version installed, const Witness *witness, Error *err, const char *way,
                   ...);
