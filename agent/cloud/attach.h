/* Attaching network disks through a cloud's API. Each call makes one try. */
#pragma once

#include "cloud/disk.h"
#include "config/config.h"
#include "node/node.h"

typedef struct DiskService DiskService;

typedef struct AttachOps {
    /* Whether it can attach what a checked Device= names. */
    bool (*takes)(const char *device);

    /* Does no I/O. `config` and `node` outlive the service. */
    DiskService *(*open)(const Config *config, const Node *node);
    void (*close)(DiskService *service);

    /* Appends, once each, the disks that `device` selects in any zone, and those that this VM has. */
    int (*list)(DiskService *service, const char *device, CloudDisks *out, Error *err);

    /* Begins to attach the disk to this VM; follows a list(). -EBUSY when the cloud turned this request down
     * for now. After any other error the request may still take effect. */
    int (*attach)(DiskService *service, const CloudDisk *disk, Error *err);

    /* Begins to take it from its holder, and from no later one. Never by force. */
    int (*detach)(DiskService *service, const CloudDisk *disk, Error *err);
} AttachOps;

/* The first member of each cloud's own struct. */
struct DiskService {
    const AttachOps *ops;
};
