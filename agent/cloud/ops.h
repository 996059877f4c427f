/* What a platform must provide. Each call makes one try; the caller repeats it unless the error is permanent.
 */
#pragma once

#include "base/buffer.h"
#include "cloud/attach.h"
#include "cloud/fleet.h"
#include "config/config.h"
#include "node/node.h"

/* The fields of /sys/class/dmi/id that platforms are known by. One that cannot be read is NULL. */
typedef struct Dmi {
    const char *sys_vendor, *bios_version, *product_name, *product_serial, *chassis_asset_tag;
} Dmi;

struct Disk;

/* How far the names that a disk gives itself identify it. */
typedef enum {
    NAMES_ARE_OWN,
    NAMES_ARE_LOCAL,  /* they tell this VM's disks apart, but may change when the disk moves */
    SERIAL_IS_SHARED, /* besides, its serial number is that of its slot or its controller */
} DiskNames;

/* A path of the health port for a prober that reads the reply's body, and not only its status. */
typedef struct HealthProbe {
    const char *path, *healthy, *unhealthy;
} HealthProbe;

typedef struct CloudOps {
    const char *name; /* as Platform= spells it */

    /* Its own keys, and an offline check of them that runs on every platform. Either may be NULL. */
    const KeyTable *keys;
    int (*check_config)(const Config *config, Error *err);

    /* NULL for a platform that is never detected. */
    bool (*detect)(const Dmi *dmi);

    /* Sets `id`, `platform_address`, `region` and `account`. NULL for a platform without a metadata service.
     */
    int (*identify)(const Config *config, Node *node, Error *err);

    /* Appends the raw user data, or nothing if the platform says that there is none. */
    int (*user_data)(const Config *config, Buffer *out, Error *err);

    /* 1 while the VM is in a warm pool; `was` says that it has been in this boot. Asks
     * the metadata service only. NULL for a platform without such a thing. */
    int (*in_warm_pool)(const Config *config, bool was, Error *err);

    const struct DiskSelector *disk_selectors; /* they work whatever Platform= says; may be NULL */

    /* NAMES_ARE_OWN for another cloud's disk. Asked whatever Platform= says. May be NULL. */
    DiskNames (*disk_names)(const struct Disk *disk);

    HealthProbe health_probe; /* served whatever Platform= says; may be zeroed */

    /* Appends credentials that a report must not show. May be NULL. */
    void (*add_secrets)(StrList *out);

    /* 1 for a kind of disk that is documented to read as noise when new, 0 for any other; an error if the
     * cloud says that this one cannot. `config` is NULL when this is not the platform: nothing is asked then.
     * May be NULL. */
    int (*arrives_as_noise)(const Config *config, const struct Disk *disk, Error *err);

    /* Asks for the id of a disk that shows none; it stays NULL if there is none to be had. May be NULL. */
    int (*disk_id)(const Config *config, const struct Disk *disk, char **ret, Error *err);

    const FleetOps *fleet;   /* NULL for a platform that knows nothing of other VMs */
    const AttachOps *attach; /* NULL for one that cannot attach disks; it needs `fleet` */
} CloudOps;
