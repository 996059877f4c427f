/* What a cloud knows about the VMs of a cluster. Each call makes one try. */
#pragma once

#include "config/config.h"
#include "node/node.h"

typedef enum {
    VM_UNKNOWN, /* not asked about, or the id is not of a form that this cloud gives */
    VM_RUNNING, /* or starting */
    VM_STOPPED,
    VM_ENDING,     /* its group is terminating it: it may still run, but will not serve again */
    VM_ABSENT,     /* a listing that shows the asking VM lacks it: just born, or long dead */
    VM_TERMINATED, /* or irreversibly on its way there */
} VmState;

typedef struct Vm {
    char id[65];
    char address[64]; /* private; "" if it has none */
    VmState state;
    bool ignore_power; /* for look_up(): a stopped VM may be called running, where that saves a call */
} Vm;

DEFINE_LIST(Vms, Vm, vms_clear);
#define auto_vms CLEANUP(vms_clear)

typedef struct Fleet Fleet;

typedef struct FleetOps {
    /* Does no I/O. `config` and `node` outlive the fleet. */
    Fleet *(*open)(const Config *config, const Node *node);
    void (*close)(Fleet *fleet);

    /* Sets the state of each VM, by its id. A listing that lacks this VM, or that may hide others of its
     * account and region, is an error. After an error none of the states means anything. */
    int (*look_up)(Fleet *fleet, Vms *vms, Error *err);

    /* The rest may be NULL. */

    /* Fills the empty `out` with the VMs that have the tag "KEY=VALUE", or with NULL those of this VM's
     * group. -ESRCH if it is in none; -EACCES, -ENOKEY or -EOPNOTSUPP if it is denied the listing or has no
     * means to ask. After an error the list means nothing. */
    int (*discover)(Fleet *fleet, const char *tag, Vms *out, Error *err);

    /* 1 while this VM has notice that it is being taken out of service for good, else 0. A stop or a reboot
     * is no notice. It asks the metadata service only, and is polled every few seconds. */
    int (*notice)(Fleet *fleet, Error *err);

    /* During a notice: ask the cloud to wait longer, or tell it to go ahead. Both succeed at once when
     * there is no TerminationHook=, or when the cloud is past waiting. */
    int (*hold)(Fleet *fleet, Error *err);
    int (*release)(Fleet *fleet, Error *err);
} FleetOps;

/* The first member of each cloud's own struct. */
struct Fleet {
    const FleetOps *ops;

    /* What bounds its listings beside the region: the AWS account, Azure resource group or GCE project of
     * this VM. At most 200 bytes; NULL if unknown. VM_ABSENT says nothing about a VM of another account. */
    const char *account;
};

/* Copies into `vms` what `listed` says of them. Fails unless `listed` shows the asking VM, since it may then
 * be another account's listing, or lag. */
int vms_take_listing(Vms *vms, const Vms *listed, const char *own_id, Error *err);

/* These stand in for what a platform lacks. `fleet` may be NULL. */
static inline int fleet_notice(Fleet *fleet, Error *err) {
    return fleet && fleet->ops->notice ? fleet->ops->notice(fleet, err) : 0;
}

static inline int fleet_hold(Fleet *fleet, Error *err) {
    return fleet && fleet->ops->hold ? fleet->ops->hold(fleet, err) : 0;
}

static inline int fleet_release(Fleet *fleet, Error *err) {
    return fleet && fleet->ops->release ? fleet->ops->release(fleet, err) : 0;
}
