/* Mounting: through PID 1 if there is a Systemd, else directly. */
#pragma once

#include "io/systemd.h"

typedef struct MountRequest {
    const char *what, *where, *type, *options, *description;

    /* For PID 1 alone. */
    const char *link;     /* a free path, to reach a disk by; NULL for a bind mount */
    const StrList *users; /* units to stop before this mount goes */
} MountRequest;

/* Returns once it is mounted. -EAGAIN when it is worth trying again. */
int mount_make(Systemd *systemd, const MountRequest *request, Error *err);

/* "/srv/my data" gives "srv-my\x20data.mount". */
char *mount_unit_name(const char *path);
