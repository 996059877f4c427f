#include "volume/attach/attach.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/memory.h"
#include "cloud/cloud.h"
#include "volume/attach/choice.h"
#include "volume/disk/selector.h"

/* How far a listing may lag behind a request, and behind a new disk. */
#define SETTLING_TIME (30 * SECOND)
#define MISSING_PATIENCE (2 * MINUTE)

/* A VM that has just begun to shut down may still be writing, and one that is not listed may be new. */
#define TERMINATED_PATIENCE MINUTE
#define ABSENT_PATIENCE (10 * MINUTE)

#define DETACH_EVERY (30 * SECOND)

/* Since when another VM has been seen in one state. */
typedef struct WatchedVm {
    Vm vm;
    Usec since;
} WatchedVm;

typedef struct WatchedVms {
    WatchedVm *items;
    size_t count;
} WatchedVms;

struct Attacher {
    const Config *config;
    const VolumeConfig *volume;
    const Node *node;
    const Paths *paths;
    Clock *clock;
    DiskService *service; /* NULL on a platform that cannot attach this */
    Fleet *fleet;
    int lock; /* held from a request until its outcome shows, so that a VM's volumes take turns */

    AttachFacts facts;
    StrList claimed;
    char *chosen;
    WatchedVms watched;
    Usec locked_at, next_lock;
    Usec settled_at, missing_since, next_detach;
};

int attach_check_config(const VolumeConfig *volume, Error *err) {
    auto_free char *forms = selector_examples(true);

    if (volume->attach && volume->raid)
        return section_error(volume->source, "Attach", err,
                             "Attach=yes takes one disk, so it cannot be used with Raid=");
    if (volume->attach && !cloud_can_attach(volume->device))
        return section_error(volume->source, "Attach", err, "Attach=yes needs Device=%s", forms);
    if (!volume->attach && selector_needs_cloud(volume->device))
        return section_error(
            volume->source, "Device", err,
            "Device=%.120s: only the cloud knows which disk that is, so this needs Attach=yes",
            volume->device);
    return 0;
}

static Usec now(const Attacher *attacher) {
    return attacher->clock->now(attacher->clock);
}

Attacher *attacher_new(const Config *config, const VolumeConfig *volume, const Node *node, const Paths *paths,
                       Clock *clock) {
    const CloudOps *cloud = cloud_select(config);
    bool able = cloud->attach && cloud->attach->takes(volume->device);
    Attacher *attacher = NEW(Attacher);

    *attacher = (Attacher){
        .config = config,
        .volume = volume,
        .node = node,
        .paths = paths,
        .clock = clock,
        .service = able ? cloud->attach->open(config, node) : NULL,
        .fleet = able ? cloud->fleet->open(config, node) : NULL,
        .lock = -1,
        .facts = { .device = volume->device,
                   .is_pool = selector_is_pool(volume->device),
                   .claimed = &attacher->claimed,
                   .preference = clock->random(clock) },
    };
    return attacher;
}

void attacher_free(Attacher *attacher) {
    if (!attacher)
        return;
    if (attacher->service) {
        attacher->service->ops->close(attacher->service);
        attacher->fleet->ops->close(attacher->fleet);
    }
    close_fd(&attacher->lock);
    cloud_disks_clear(&attacher->facts.disks);
    strlist_clear(&attacher->claimed);
    free(attacher->chosen);
    free(attacher->watched.items);
    free(attacher);
}

/* A choice that another process made may have been followed by a request. */
static void observe_choices(Attacher *attacher) {
    auto_free char *chosen = choice_read(attacher->volume, attacher->node, attacher->paths);

    strlist_clear(&attacher->claimed);
    FOR_EACH (other, &attacher->config->volumes) {
        auto_free char *theirs = choice_read(other, attacher->node, attacher->paths);
        if (!str_eq(other->name, attacher->volume->name))
            strlist_split(&attacher->claimed, theirs ?: other->device, other->raid ? " \t," : "");
    }
    if (chosen && !str_eq(chosen, attacher->chosen))
        attacher->settled_at = now(attacher) + SETTLING_TIME;
    str_replace(&attacher->chosen, chosen);
    attacher->facts.chosen = attacher->facts.is_pool ? attacher->chosen : attacher->volume->device;
}

static bool is_gone(const Attacher *attacher, const WatchedVm *other) {
    Usec seen_for = now(attacher) - other->since;

    return (other->vm.state == VM_TERMINATED && seen_for >= TERMINATED_PATIENCE) ||
           (other->vm.state == VM_ABSENT && seen_for >= ABSENT_PATIENCE);
}

/* Any break in the watch starts it over. */
static int observe_other_vms(Attacher *attacher, Error *err) {
    WatchedVms earlier = attacher->watched;
    auto_vms Vms vms = { 0 };

    attacher->watched = (WatchedVms){ 0 };
    FOR_EACH (disk, &attacher->facts.disks)
        if (disk->selected && disk->in_zone && disk->attached_to[0] && !disk->here) {
            Vm *vm = APPEND(&vms);
            STR_COPY(vm->id, disk->attached_to);
        }

    int r = vms.count > 0 ? attacher->fleet->ops->look_up(attacher->fleet, &vms, err) : 0;
    for (size_t i = 0; r >= 0 && i < vms.count; i++) {
        WatchedVm other = { vms.items[i], now(attacher) };
        FOR_EACH (before, &earlier)
            if (str_eq(before->vm.id, other.vm.id) && before->vm.state == other.vm.state)
                other.since = before->since;
        FOR_EACH (disk, &attacher->facts.disks)
            if (str_eq(disk->attached_to, other.vm.id))
                disk->vm_is_gone = is_gone(attacher, &other);
        *APPEND(&attacher->watched) = other;
    }
    free(earlier.items);
    return r;
}

static int observe_disks(Attacher *attacher, Error *err) {
    AttachFacts *facts = &attacher->facts;
    bool listed = false;

    if (!attacher->service)
        return error_permanent(err, -EOPNOTSUPP, "Attach=yes: the platform is %s, which cannot attach %s",
                               cloud_select(attacher->config)->name, facts->device);

    cloud_disks_clear(&facts->disks);
    int r = attacher->service->ops->list(attacher->service, facts->device, &facts->disks, err);
    if (r < 0)
        return r;

    FOR_EACH (disk, &facts->disks)
        listed = listed || disk->selected;
    attacher->missing_since = listed ? 0 : attacher->missing_since ?: now(attacher);
    facts->long_missing = !listed && now(attacher) - attacher->missing_since >= MISSING_PATIENCE;
    facts->may_detach = now(attacher) >= attacher->next_detach;
    return 0;
}

static AttachDecision after_error(const Error *err) {
    AttachDecision decision = { .action = err->permanent ? ATTACH_REFUSE : ATTACH_WAIT };

    STR_COPY(decision.reason, err->text);
    return decision;
}

AttachDecision attacher_consider(Attacher *attacher) {
    Error err = { 0 };

    /* Before the listing is asked for, which may take long. */
    observe_choices(attacher);
    attacher->facts.unsettled = now(attacher) < attacher->settled_at;
    if (observe_disks(attacher, &err) < 0)
        return after_error(&err);

    /* Other VMs matter only when there is nothing better to do than wait. */
    AttachDecision decision = attach_decide(&attacher->facts);
    if (decision.action != ATTACH_WAIT)
        return decision;
    if (observe_other_vms(attacher, &err) >= 0)
        return attach_decide(&attacher->facts);
    error_write(&err, false, "%s; %s", decision.reason, err.text);
    return after_error(&err);
}

static int choose(Attacher *attacher, const CloudDisk *disk, Error *err) {
    if (str_eq(disk->device, attacher->facts.chosen))
        return 0;

    int r = choice_write(attacher->volume, attacher->node, attacher->paths, disk->device, NULL, err);
    if (r < 0)
        return r;
    str_replace(&attacher->chosen, disk->device);
    attacher->facts.chosen = attacher->chosen;
    attacher->facts.was_accepted = false;
    return 0;
}

static int request(Attacher *attacher, const CloudDisk *disk, Error *err) {
    int r = choose(attacher, disk, err);
    if (r < 0)
        return r;

    r = attacher->service->ops->attach(attacher->service, disk, err);
    if (r != -EBUSY)
        attacher->settled_at = now(attacher) + SETTLING_TIME;
    attacher->facts.was_accepted = attacher->facts.was_accepted || r >= 0;
    return r;
}

static int act(Attacher *attacher, const AttachDecision *decision, Error *err) {
    switch (decision->action) {
    case ATTACH_KEEP:
        return choose(attacher, decision->disk, err);
    case ATTACH_REQUEST:
        return request(attacher, decision->disk, err);
    case ATTACH_TAKE_BACK:
        attacher->next_detach = now(attacher) + DETACH_EVERY;
        return attacher->service->ops->detach(attacher->service, decision->disk, err);
    case ATTACH_WAIT:
    case ATTACH_REFUSE:
        break;
    }
    return 0;
}

static int take_lock(Attacher *attacher, Error *err) {
    auto_free char *path = path_join(attacher->paths->runtime, "attach.lock");

    if (attacher->lock >= 0)
        return 0;

    auto_fd int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "cannot open %s", path);
    if (now(attacher) < attacher->next_lock || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(err, -EAGAIN, "waiting for its turn: this VM attaches one disk at a time");
    attacher->lock = take_fd(&fd);
    attacher->locked_at = now(attacher);
    return 0;
}

AttachDecision attacher_turn(Attacher *attacher) {
    Error err = { 0 };

    if (take_lock(attacher, &err) < 0)
        return after_error(&err);

    AttachDecision decision = attacher_consider(attacher);
    int r = act(attacher, &decision, &err);

    /* Once the listing shows the request, it keeps the other volumes waiting by itself. */
    if (decision.action == ATTACH_KEEP || now(attacher) >= attacher->settled_at)
        close_fd(&attacher->lock);

    /* A request that keeps failing must not keep the other volumes from their turn. */
    if (attacher->lock >= 0 && now(attacher) - attacher->locked_at >= 2 * SETTLING_TIME) {
        close_fd(&attacher->lock);
        attacher->next_lock = now(attacher) + SETTLING_TIME / 2;
    }
    if (r >= 0)
        return decision;

    /* The cloud detaches a dead VM's disks in the end, so being turned down there is no reason to give up. */
    err.permanent = err.permanent && decision.action != ATTACH_TAKE_BACK;
    return after_error(&err);
}
