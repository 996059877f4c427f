/* What the cluster loop needs from the machine that it runs on. */
#pragma once

#include "base/clock.h"
#include "io/json.h"

typedef struct Host Host;

/* Both are "" for the root disk, and for a directory on no disk. */
typedef struct DiskIdentity {
    /* What the controller calls the disk. On some machines that names only its slot, or changes with it. */
    char hardware[256];
    /* Belongs to the disk wherever it is attached; a copy has another. "" means "not known", as when the
     * cloud could not be asked in this boot, so only two values that are both known can be compared. */
    char portable[256];
} DiskIdentity;

/* `unit` is a systemd unit's name. Under `muster run` it names the supervisor's child. */
typedef struct HostOps {
    /* 1 when it runs or is about to, 0 when not, negative when that could not be told. */
    int (*running)(Host *host, const char *unit, Error *err);

    /* Returns without waiting for it to come up. */
    int (*start)(Host *host, const char *unit, Error *err);

    /* Returns once its process is gone. */
    int (*stop)(Host *host, const char *unit, Error *err);

    /* Under systemd only. Unlike a stop and a start, it brings back the units that require this one. */
    int (*restart)(Host *host, const char *unit, Error *err);

    /* Sends it SIGHUP. */
    int (*reload)(Host *host, const char *unit, Error *err);

    /* Appends its last lines of output, oldest first. */
    void (*output)(Host *host, const char *unit, StrList *lines);

    /* The identity of the disk under `path`; an error while a volume that belongs there is not mounted. */
    int (*volume_of)(Host *host, const char *path, DiskIdentity *ret, Error *err);

    /* Durable local records. Reading a missing one gives -ENOENT. */
    int (*read_record)(Host *host, const char *path, json_object **ret, Error *err);
    int (*write_record)(Host *host, const char *path, json_object *record, Error *err);
} HostOps;

struct Host {
    const HostOps *ops;
    Clock clock;
    const char *runtime_directory;
    bool under_systemd;
};
