#include "steps/run/runtime.h"

#include <fcntl.h>
#include <systemd/sd-daemon.h>

#include "node/record.h"

/* Two bytes of one file: the first keeps a second supervisor out, and the second, taken once the old records
 * are gone, tells `muster status` that the records are live. */
enum {
    LOCK_EXCLUSIVE,
    LOCK_LIVE
};

static int open_lock(const Paths *paths, int flags) {
    auto_free char *path = path_join(paths->runtime, "run.lock");

    return open(path, flags | O_CLOEXEC, 0644);
}

static struct flock lock_byte(int which) {
    return (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = which, .l_len = 1 };
}

bool supervisor_is_running(const Paths *paths) {
    auto_fd int fd = open_lock(paths, O_RDONLY);
    struct flock held = lock_byte(LOCK_LIVE);

    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &held) == 0 && held.l_type != F_UNLCK;
}

static bool supervisor_has_run(const Paths *paths) {
    auto_fd int fd = open_lock(paths, O_RDONLY);

    return fd >= 0;
}

bool supervisor_has_ended(const Paths *paths) {
    return supervisor_has_run(paths) && !supervisor_is_running(paths);
}

bool systemd_runs_the_steps(const Paths *paths) {
    return str_eq(paths->runtime, "/run/muster") && sd_booted() > 0 && !supervisor_has_run(paths);
}

int runtime_take_over(const Paths *paths, int (*clear)(const Paths *, Error *), int *ret_lock, Error *err) {
    struct flock exclusive = lock_byte(LOCK_EXCLUSIVE), live = lock_byte(LOCK_LIVE);

    if (systemd_runs_the_steps(paths) && record_state(paths->runtime, "config") != STEP_PENDING)
        return error_set(err, -EBUSY,
                         "muster's units are using %s; for a trial beside them, set RUNTIME_DIRECTORY and "
                         "STATE_DIRECTORY",
                         paths->runtime);

    int r = paths_make(paths, err);
    if (r < 0)
        return r;
    auto_fd int lock = open_lock(paths, O_RDWR | O_CREAT);
    if (lock < 0)
        return error_errno(err, "cannot write to %s", paths->runtime);
    if (fcntl(lock, F_OFD_SETLK, &exclusive) < 0)
        return error_set(
            err, -EBUSY,
            "another muster run is using %s; give each its own RUNTIME_DIRECTORY and STATE_DIRECTORY",
            paths->runtime);

    r = clear(paths, err);
    if (r < 0)
        return r;
    if (fcntl(lock, F_OFD_SETLK, &live) < 0)
        return error_errno(err, "cannot lock %s", paths->runtime);
    *ret_lock = take_fd(&lock);
    return 0;
}
