/* The stamp says whose the engine's data is. It lies beside that data, and so travels with it.
 *
 * It is written unsealed before the engine first starts, which marks the data as muster's, and sealed once
 * the node has seen itself in the formed cluster. Only sealed data starts without the store. */
#pragma once

#include "node/host.h"
#include "roster/member.h"

enum {
    STAMP_FORMAT = 1
};

typedef struct Stamp {
    bool present, sealed;
    char name[ID_SIZE], generation[ID_SIZE];
    char cluster_id[ID_SIZE]; /* "" while founding */
    char member_id[ID_SIZE];  /* "" until sealed */
    char node[ID_SIZE];
    DiskIdentity disk;
} Stamp;

/* Where stamped data now is. */
typedef enum {
    STAMPED_ELSEWHERE,    /* on another disk, or on one that cannot be recognised on another node */
    STAMPED_ON_THIS_DISK, /* but by another node */
    STAMPED_HERE,
} StampOrigin;

StampOrigin stamp_origin(const Stamp *stamp, const char *node_id, const DiskIdentity *disk);

/* A missing stamp is success, with `present` false. */
int stamp_read(Host *host, const char *data_directory, Stamp *ret, Error *err);
int stamp_write(Host *host, const char *data_directory, const Stamp *stamp, Error *err);

/* Where the stamp and muster's other files lie within the data directory. */
char *stamp_directory(const char *data_directory);
char *stamp_path(const char *data_directory);
