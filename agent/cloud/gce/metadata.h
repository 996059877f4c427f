/* GCE's metadata server. Each call makes one try. `server` is Metadata= of [Endpoints], or NULL. */
#pragma once

#include "io/http.h"

/* What the names of zones, disks, groups and VMs are made of. */
#define GCE_NAME LOWER_CASE DIGITS "-"

/* Appends an item, such as "instance/id". -ENOENT when the server says that there is none, -EPERM when it
 * refuses. `twice` is as for metadata_send(). */
int gce_metadata_get(const char *server, const char *item, bool twice, Buffer *out, Error *err);
int gce_metadata_put(const char *server, const char *item, const char *value, Error *err);

/* As gce_metadata_get(), for a value that must be made of `characters` and fit into `size`. */
int gce_metadata_word(const char *server, const char *item, const char *characters, char *out, size_t size,
                      Error *err);

/* Where this VM is. */
typedef struct GcePlace {
    char id[24], name[64];
    char project[24]; /* its number */
    char zone[64], region[64];
} GcePlace;

int gce_locate(const char *server, GcePlace *ret, Error *err);

/* The path of this VM's managed group below its project, such as "regions/R/instanceGroupManagers/NAME".
 * -ESRCH, permanent, if it is in none. */
int gce_own_group(const char *server, char **ret, Error *err);
