/* Giving files to the engine's user, who may be renaming things meanwhile. No link is followed or given. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct NewOwner {
    uid_t uid;
    gid_t gid;

    /* In a directory of the user's, anything of root's may have been renamed to the path that is to be given.
     * So there no file is given, and a directory only if all in it has one of these names. NULL for none. */
    const char *familiar_names;
} NewOwner;

/* What is missing, or is the user's already, is success. */
int chown_path(const NewOwner *to, const char *path, Error *err);

/* The same, with all that is in it on the same file system. */
int chown_tree(const NewOwner *to, const char *path, Error *err);
