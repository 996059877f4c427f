#include "engine/etcd/space.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/log.h"
#include "base/memory.h"
#include "engine/etcd/api.h"

#define DEFAULT_QUOTA ((uint64_t) 2048 * MIB)

/* Even a file that has just been defragmented has some free pages. */
#define LEAST_GAIN (256 * KIB)

/* To etcd, 0 means its default, and a negative number no quota. */
static uint64_t quota_of(const Etcd *etcd) {
    uint64_t quota = 0;

    FOR_EACH (option, &etcd->config->options) {
        const char *value = str_after(*option, "quota-backend-bytes=");
        if (value)
            quota = value[0] == '-' ? 0 : strtoull(value, NULL, 0);
    }
    return quota ?: DEFAULT_QUOTA;
}

static bool lacks_space(const Etcd *etcd) {
    return str_eq(etcd->status.alarm, "NOSPACE");
}

static bool leads(const Etcd *etcd) {
    return str_eq(etcd->status.leader_id, etcd->status.member_id);
}

/* With a margin, or the next write would raise the alarm again. */
static bool is_full(const Etcd *etcd, const EtcdStatus *status) {
    return status->size > quota_of(etcd) - quota_of(etcd) / 20;
}

static bool is_wasteful(const Etcd *etcd, const EtcdStatus *status) {
    uint64_t unused = status->size_in_use ? status->size - MIN(status->size_in_use, status->size) : 0;

    return unused >= MAX(quota_of(etcd) / 20, LEAST_GAIN) &&
           (unused >= status->size / 2 || (lacks_space(etcd) && is_full(etcd, status)));
}

/* Whether it holds for another member. One that does not answer counts too. */
static bool holds_elsewhere(Etcd *etcd, bool (*holds)(const Etcd *etcd, const EtcdStatus *status)) {
    auto_membership EtcdMembership seen = { 0 };

    if (etcd_list(etcd, &etcd->base.self, &seen, &(Error){ 0 }) < 0)
        return true;

    auto_free EtcdStatus *statuses = xcalloc(seen.members.count, sizeof(EtcdStatus));
    etcd_status_of_all(etcd, &seen.members, statuses);
    for (const EtcdStatus *other = statuses; other < statuses + seen.members.count; other++)
        if (!str_eq(other->member_id, etcd->status.member_id) && (!other->size || holds(etcd, other)))
            return true;
    return false;
}

/* A member serves nothing meanwhile, which fewer than three can afford only when writes fail anyway. */
bool etcd_needs_defragmenting(Engine *engine) {
    Etcd *etcd = as_etcd(engine);

    return etcd->config->defragment && is_wasteful(etcd, &etcd->status) &&
           (etcd->view.voters >= 3 || lacks_space(etcd)) &&
           !(leads(etcd) && holds_elsewhere(etcd, is_wasteful));
}

int etcd_defragment(Engine *engine, Error *err) {
    Etcd *etcd = as_etcd(engine);
    EtcdStatus before, after;
    struct statvfs disk;

    int r = etcd_status(etcd, &engine->self, &before, err);
    if (r < 0)
        return r;

    /* It writes a copy, and some versions end if the disk fills. The log may need another 64 MB meanwhile. */
    uint64_t needed = before.size_in_use + before.size_in_use / 4 + 64 * MIB;
    if (statvfs(etcd->member_directory, &disk) < 0)
        return error_errno(err, "cannot tell the free space in %s", etcd->member_directory);
    if ((uint64_t) disk.f_bavail * disk.f_frsize < needed)
        return error_set(err, -ENOSPC, "that needs %" PRIu64 " MiB free in %s", needed / MIB,
                         etcd->member_directory);

    r = etcd_request_defragment(etcd, err);
    if (r >= 0 && etcd_status(etcd, &engine->self, &after, err) >= 0)
        log_info("defragmented etcd's file from %" PRIu64 " to %" PRIu64 " KiB", before.size / KIB,
                 after.size / KIB);
    return r;
}

void etcd_explain_alarm(Etcd *etcd) {
    if (lacks_space(etcd))
        STR_FORMAT(etcd->view.alarm_remedy,
                   "raise Option=quota-backend-bytes= and run muster restart --all; or delete keys, and give "
                   "up their history with: etcdctl compact %" PRIu64 "%s",
                   etcd->status.revision,
                   etcd->config->defragment ? "" : ", then etcdctl defrag on each member");
    else if (etcd->status.alarm)
        STR_COPY(etcd->view.alarm_remedy, "replace the member that etcdctl alarm list names, and then run: "
                                          "etcdctl alarm disarm");
}

int etcd_tend_space(Etcd *etcd, Error *err) {
    Clock *clock = &etcd->base.host->clock;

    if (!lacks_space(etcd) || !leads(etcd) || clock->now(clock) < etcd->next_alarm_check)
        return 0;
    etcd->next_alarm_check = clock->now(clock) + etcd->base.config->cluster.watch_every;
    if (is_full(etcd, &etcd->status) || holds_elsewhere(etcd, is_full))
        return etcd_recount_space(etcd, err);

    int r = etcd_clear_space_alarm(etcd, etcd->status.alarmed_member, err);
    if (r < 0)
        return error_wrap(err, r, "clearing the alarm NOSPACE");
    log_event(LOG_NOTICE, NULL,
              "cleared the alarm NOSPACE of member %" PRIx64 ", since every file is under the quota",
              etcd->status.alarmed_member);
    return 1;
}
