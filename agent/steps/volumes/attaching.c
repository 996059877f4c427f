#include "steps/volumes/attaching.h"

#include "base/log.h"
#include "base/random.h"
#include "steps/steps.h"
#include "volume/attach/attach.h"
#include "volume/attach/choice.h"
#include "volume/disk/hardware.h"
#include "volume/disk/scsi.h"
#include "volume/disk/selector.h"

#define SHORTEST_PAUSE SECOND
#define LONGEST_PAUSE (30 * SECOND)
#define LOOK_EVERY (500 * MSEC)

/* How long the LUN that the cloud lists for a disk is trusted: less than a detach and an attach take. */
#define PLACE_HOLDS (5 * SECOND)

static bool is_kernel_name(const char *device) {
    return str_only(str_after(device, "/dev/") ?: "", LOWER_CASE DIGITS);
}

static void run_on_chosen_disk(const Step *step, VolumeRun *run) {
    auto_resolved Resolved resolved = choices_resolve(step->config, &step->node, &step->paths);
    VolumeSite site = run->site;
    Error err;

    run->site.config = &resolved.config;
    run->site.volume = &resolved.config.volumes.items[site.volume - site.config->volumes.items];
    volume_run(run);
    if (run->report.state == VOLUME_READY && is_kernel_name(run->site.volume->device) &&
        choice_pin(site.volume, &step->paths, &err) < 0)
        log_warning("%s", err.text);
    run->site = site;
}

static bool disk_is_there(const Step *step, const VolumeConfig *volume) {
    auto_free char *device = choice_on_machine(volume, &step->node, &step->paths);
    DiskSource source = disk_source_of_system();
    auto_disks Disks disks = { 0 };

    if (disks_list(&source, &disks, &(Error){ 0 }) >= 0)
        FOR_EACH (disk, &disks)
            if (selector_matches(device, disk))
                return true;
    return false;
}

/* The cloud is asked less and less often, and at different times by VMs that started together. */
static bool await_disk(const Step *step, const VolumeConfig *volume, Usec waited) {
    Usec pause = MIN(MAX(waited / 10, SHORTEST_PAUSE), LONGEST_PAUSE);
    Usec until = clock_now() + pause - random_u64() % (pause / 4);

    while (!disk_is_there(step, volume)) {
        if (clock_left(until) == 0)
            return false;
        clock_sleep(MIN(LOOK_EVERY, clock_left(until)));
    }
    return true;
}

/* A LUN may hold another disk tomorrow, so what is recorded is the name that the disk gives itself. 1 once
 * it is, 0 if no disk is there yet. */
static int recognise(const Step *step, const VolumeConfig *volume, const CloudDisk *ours, Error *err) {
    DiskSource source = disk_source_of_system();
    auto_disks Disks disks = { 0 };
    const Disk *found = NULL;

    int r = disks_list(&source, &disks, err);
    if (r < 0)
        return r;
    FOR_EACH (disk, &disks) {
        if (!selector_matches(ours->place, disk))
            continue;
        if (scsi_is_stale(disk))
            scsi_forget(disk);
        else if (found)
            return error_set(err, -EEXIST, "%s is at %s, which fits both %s and %s", ours->device,
                             ours->place, found->node, disk->node);
        else
            found = disk;
    }
    if (!found)
        return 0;

    auto_free char *hardware = hardware_identity(found);
    if (!selector_matches(hardware, found))
        return error_permanent(err, -ENODATA,
                               "%s (%s) has no WWN or serial number to know it by; use Device=%s "
                               "without Attach=",
                               ours->device, found->node, ours->place);
    r = choice_write(volume, &step->node, &step->paths, ours->device, hardware, err);
    return r < 0 ? r : 1;
}

/* The kernel is often a moment behind the cloud, and this volume's next turn may be long in coming. */
static int await_recognition(const Step *step, const VolumeConfig *volume, const CloudDisk *ours,
                             Error *err) {
    Usec until = clock_now() + PLACE_HOLDS;
    int r = 0;

    while ((r = recognise(step, volume, ours, err)) == 0 && clock_left(until) > LOOK_EVERY)
        clock_sleep(LOOK_EVERY);
    return r;
}

/* False after a refusal. */
static bool attach(const Step *step, VolumeRun *run) {
    const VolumeConfig *volume = run->site.volume;
    Clock clock = clock_of_system();
    auto_attacher Attacher *attacher = attacher_new(step->config, volume, &step->node, &step->paths, &clock);
    Usec began = clock_now();
    bool has_asked = false;

    do {
        AttachDecision decision = attacher_turn(attacher);
        Error err;
        if (decision.action == ATTACH_KEEP && decision.disk->place[0] &&
            await_recognition(step, volume, decision.disk, &err) < 0) {
            decision.action = err.permanent ? ATTACH_REFUSE : ATTACH_WAIT;
            STR_COPY(decision.reason, err.text);
        }

        /* However long it has waited for its turn, the disk is now near, and the other volumes wait for it.
         */
        if (decision.action == ATTACH_REQUEST && !has_asked) {
            has_asked = true;
            began = clock_now();
        }
        STR_COPY(run->report.detail, decision.reason);
        run->report.state = decision.action == ATTACH_REFUSE ? VOLUME_REFUSED : VOLUME_WAITING;
        if (decision.action == ATTACH_REFUSE)
            return false;
        run->announce(&run->report, run->context);
    } while (!await_disk(step, volume, clock_now() - began));
    return true;
}

void volume_attach_and_run(const Step *step, VolumeRun *run) {
    run_on_chosen_disk(step, run);
    if (!run->site.volume->attach || !run->report.absent || run->report.state != VOLUME_WAITING)
        return;

    /* The step must not wait for an optional volume while the cloud is slow to answer. */
    run->announce(&run->report, run->context);
    if (attach(step, run))
        run_on_chosen_disk(step, run);
}

void attaching_plan(const Config *config, const VolumeConfig *volume, const Node *node, const Paths *paths,
                    json_object *rows) {
    Clock clock = clock_of_system();
    auto_attacher Attacher *attacher = attacher_new(config, volume, node, paths, &clock);
    AttachDecision decision = attacher_consider(attacher);

    plan_add(rows, "volumes", volume->name, decision.action == ATTACH_REFUSE ? "refuse" : "wait",
             decision.reason);
}
