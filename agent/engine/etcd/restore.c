#include "engine/etcd/restore.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/erase.h"
#include "base/log.h"
#include "base/resolve.h"
#include "engine/etcd/tool.h"
#include "roster/stamp.h"

/* The figure in etcd's guide to recovery: a week of 1500 writes a second. */
#define REVISION_BUMP ((uint64_t) 1000 * 1000 * 1000)
#define STAGING_TIMEOUT (6 * HOUR)

/* What lies under any other name is whole and synced. The agent's own is not for one generation, since it
 * draws a new one each time that it tries to claim. */
#define PARTIAL "partial"
#define AGENTS_OWN "ready"

static char *staging_path(const Etcd *etcd, const char *name) {
    auto_free char *home = stamp_directory(etcd->config->data_directory);

    return str_printf("%s/restore%s%s", home, name ? "/" : "", name ?: "");
}

/* By `muster restore`, and so not from RestoreFrom=. */
static bool is_staged_by_operator(const Roster *claim) {
    return claim->ordered && claim->restoring;
}

static char *staged_member(const Etcd *etcd, const Roster *claim) {
    auto_free char *staged =
        staging_path(etcd, is_staged_by_operator(claim) ? claim->generation : AGENTS_OWN);

    return path_join(staged, "member");
}

/* Takes it away in one step, and leaves no partial one either. */
static int drop(const Etcd *etcd, const char *name, Error *err) {
    auto_free char *partial = staging_path(etcd, PARTIAL);
    auto_free char *path = staging_path(etcd, name);

    int r = erase_tree(partial, err);
    if (r >= 0 && (r = path_exists(path, err)) > 0)
        r = file_move(path, partial, err);
    return r < 0 ? r : erase_tree(partial, err);
}

/* Under the lock: frees the space of what was staged for any generation but this one, which may be NULL. */
static int sweep(const Etcd *etcd, const char *generation, Error *err) {
    auto_free char *top = staging_path(etcd, NULL);
    auto_strlist StrList names = { 0 };

    int r = directory_list(top, &names, err);
    FOR_EACH (name, &names)
        if (r >= 0 && !str_eq(*name, generation))
            r = drop(etcd, *name, err);
    return r == -ENOENT ? 0 : r;
}

/* The engine's user owns a directory above, and could have put another in its place. Gives a descriptor. */
static int open_own_directory(const char *path, Error *err) {
    auto_fd int fd = path_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, "open", err);
    struct stat st;

    if (fd >= 0 && (fstat(fd, &st) < 0 || st.st_uid != geteuid()))
        return error_permanent(err, -EPERM, "%s belongs to another user; muster did not make it", path);
    return take_fd(&fd);
}

int restore_lock(Engine *engine, Error *err) {
    const Etcd *etcd = as_etcd(engine);
    auto_free char *home = stamp_directory(etcd->config->data_directory);

    int r = directory_make(etcd->config->data_directory, 0700, err);
    if (r >= 0)
        r = directory_make(home, 0755, err);
    if (r < 0)
        return r;

    auto_fd int fd = open_own_directory(home, err);
    if (fd < 0)
        return fd;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return take_fd(&fd);
    if (errno == EWOULDBLOCK)
        return error_set(err, -EBUSY, "another restore is running on this node");
    return error_errno(err, "cannot lock %s", home);
}

/* The tool syncs its files, but not the directories that name them. */
static int sync_directories(const char *top, Error *err) {
    static const char *const parts[] = { "member/snap", "member/wal", "member", "" };
    int r = 0;

    for (size_t i = 0; r >= 0 && i < ELEMENTS(parts); i++) {
        auto_free char *path = path_join(top, parts[i]);
        r = directory_sync(path, err);
    }
    return r;
}

/* The tool runs as root and follows any link, so it is given a way that nobody can redirect. */
static int restore_into(const char *top, const char *tool, const Etcd *etcd, const SnapshotFile *file,
                        uint64_t bump, Error *err) {
    auto_fd int fd = open_own_directory(top, err);
    auto_free char *partial = str_printf("/proc/%d/fd/%d/" PARTIAL, (int) getpid(), fd);

    return fd < 0 ? fd : tool_restore(tool, etcd, file, bump, partial, err);
}

static int stage_with(const char *tool, Etcd *etcd, const SnapshotFile *file, const char *name, uint64_t bump,
                      Error *err) {
    auto_free char *top = staging_path(etcd, NULL);
    auto_free char *partial = staging_path(etcd, PARTIAL);
    auto_free char *whole = staging_path(etcd, name);

    int r = directory_make(top, 0700, err);
    if (r >= 0)
        r = drop(etcd, name, err);
    if (r >= 0)
        r = restore_into(top, tool, etcd, file, bump, err);
    if (r >= 0)
        r = sync_directories(partial, err);
    if (r >= 0)
        r = file_move(partial, whole, err);
    if (r < 0)
        (void) erase_tree(partial, &(Error){ 0 });
    return r;
}

static int stage_as(Etcd *etcd, const SnapshotFile *file, const char *name, uint64_t *floor, Error *err) {
    auto_free char *tool = NULL;

    int r = tool_find(etcd, &tool, err);
    if (r < 0)
        return r;

    uint64_t start = MAX(file->revision, *floor) + REVISION_BUMP;
    bool bumps = tool_can_bump(tool);
    r = stage_with(tool, etcd, file, name, bumps ? start - file->revision : 0, err);
    if (r < 0)
        return r;

    if (bumps) {
        *floor = start;
        log_info("restored %s; its revision %" PRIu64 " is raised to %" PRIu64 ", and marked compacted",
                 file->origin, file->revision, start);
    } else
        log_warning("restored %s at revision %" PRIu64 ". Before 3.5.10, etcd cannot raise the revision, so "
                    "clients may see it go back: restart all that watch or cache, such as every Kubernetes "
                    "API server, controller and kubelet",
                    file->origin, file->revision);
    return 0;
}

int restore_stage(Engine *engine, const SnapshotFile *file, const char *generation, const Roster *previous,
                  uint64_t *ret_floor, Error *err) {
    *ret_floor = previous ? previous->revision_floor : 0;

    int r = sweep(as_etcd(engine), previous ? previous->generation : NULL, err);
    return r < 0 ? r : stage_as(as_etcd(engine), file, generation, ret_floor, err);
}

int restore_fetch(Engine *engine, const char *source, SnapshotFile *file, Error *err) {
    auto_free char *tool = NULL;

    int r = tool_find(as_etcd(engine), &tool, err);
    if (r >= 0)
        r = etcd_snapshot_fetch(as_etcd(engine), source, file, err);
    return r < 0 ? r : tool_inspect(tool, file, err);
}

bool restore_is_staged(Engine *engine, const Roster *claim) {
    auto_free char *member = staged_member(as_etcd(engine), claim);

    return access(member, F_OK) == 0;
}

static int stage_in_background(void *argument, uint64_t *ret_floor, Error *err) {
    Etcd *etcd = argument;
    auto_snapshot_file SnapshotFile file = SNAPSHOT_FILE_EMPTY;
    auto_fd int lock = restore_lock(&etcd->base, err);

    *ret_floor = etcd->staging.floor;
    int r = lock < 0 ? lock : restore_fetch(&etcd->base, etcd->config->restore_from, &file, err);
    return r < 0 ? r : stage_as(etcd, &file, AGENTS_OWN, ret_floor, err);
}

/* Once in each process, since what an earlier one staged may be of another snapshot or address. */
static int await_staging(Etcd *etcd, const Roster *claim, Error *err) {
    Staging *staging = &etcd->staging;
    int r = 0;

    if (staging->done && restore_is_staged(&etcd->base, claim))
        return 0;
    if (child_is_started(&staging->job) && child_has_ended(&staging->job)) {
        r = child_finish(&staging->job, &staging->floor, NULL, &staging->problem);
        staging->done = r >= 0;
        if (staging->done)
            return 0;
        staging->failed = true;
        staging->next_try = clock_now() + (staging->problem.permanent ? MINUTE : 2 * SECOND);
    }
    if (!child_is_started(&staging->job) && clock_left(staging->next_try) == 0) {
        staging->floor = claim->revision_floor;
        r = child_start(&staging->job, stage_in_background, etcd, STAGING_TIMEOUT, err);
        if (r < 0)
            return r;
    }
    if (!staging->failed)
        return error_set(err, -EINPROGRESS, "restoring the snapshot that RestoreFrom= names");
    *err = staging->problem;
    return error_wrap(err, -EAGAIN, "RestoreFrom= is set, so no empty cluster is founded");
}

int restore_stage_configured(Engine *engine, Roster *claim, Error *err) {
    Etcd *etcd = as_etcd(engine);

    int r = await_staging(etcd, claim, err);
    claim->restoring = true;
    claim->revision_floor = MAX(claim->revision_floor, etcd->staging.floor);
    return r;
}

bool restore_is_due(const Etcd *etcd, const Roster *claim) {
    return claim->restoring || etcd->config->restore_from;
}

int restore_install(Etcd *etcd, const Roster *claim, Error *err) {
    auto_free char *member = staged_member(etcd, claim);
    int r = 0;

    if (!claim->restoring || !restore_is_staged(&etcd->base, claim))
        r = etcd->config->restore_from && !is_staged_by_operator(claim)
                ? await_staging(etcd, claim, err)
                : error_permanent(err, -ENOENT,
                                  "this founding is a restore, but its data is not in %s; run muster restore "
                                  "again, or start an empty cluster with: muster found",
                                  member);
    if (r < 0)
        return r;

    /* Empty directories, or what a failed first start has left, would be in the way. */
    auto_free char *home = stamp_directory(etcd->config->data_directory);
    auto_free char *remains = str_printf("%s/set-aside/without-log-%s", home, claim->generation);
    r = path_exists(etcd->member_directory, err);
    if (r > 0)
        r = etcd->base.ops->service->set_aside(&etcd->base, remains, err);
    return r < 0 ? r : file_move(member, etcd->member_directory, err);
}

void restore_discard(Etcd *etcd) {
    auto_free char *top = staging_path(etcd, NULL);
    Staging *staging = &etcd->staging;

    /* Without quorum, what another process has staged may be about to be claimed. */
    bool own = staging->done || child_is_started(&staging->job);
    child_stop(&staging->job);
    *staging = (Staging){ 0 };
    if ((!own && etcd->view.standing != STANDING_MEMBER) || access(top, F_OK) < 0)
        return;

    Error err;
    auto_fd int lock = restore_lock(&etcd->base, &err);
    if (lock >= 0 && (sweep(etcd, NULL, &err) < 0 || erase_tree(top, &err) < 0))
        log_debug("%s", err.text);
}
