#include "volume/consumers.h"

#include <glob.h>

#include "base/files.h"
#include "base/log.h"
#include "volume/layout.h"
#include "volume/mount.h"

/* In /etc, so that from the second boot on they hold even before muster has read its configuration. */
#define UNITS_DIRECTORY "/etc/systemd/system"
#define FALLBACK_DIRECTORY "/run/systemd/system"
#define DROP_IN_PREFIX "50-muster-volume-"

#define LEDGER_HEADER "format=1"

/* PID 1 hears of a removal when we do, and may have stopped a unit before we look. */
#define JUST_STOPPED (10 * SECOND)

void consumers_of(const VolumeConfig *volume, StrList *units) {
    strlist_extend(units, &volume->before);
    if (volume->required)
        strlist_add(units, VOLUMES_UNIT);
}

static char *drop_in_text(const VolumeConfig *volume) {
    auto_mount_points MountPoints points = mount_points_of(volume);
    auto_buffer Buffer text = { 0 };

    buffer_printf(&text, "# Kept by muster, from Before= in [Volume %s].\n[Unit]\n%s=%s\nAfter=%s\n",
                  volume->name, volume->required ? "Requires" : "Wants", VOLUMES_UNIT, VOLUMES_UNIT);
    FOR_EACH (point, &points) {
        buffer_printf(&text, "%sPathIsMountPoint=", volume->required ? "Assert" : "Condition");
        for (const char *p = point->path; *p; p++)
            buffer_printf(&text, *p == '%' ? "%%%c" : "%c", *p);
        buffer_add_text(&text, "\n");
    }

    /* The gate opens without an optional volume, and some other disk may be mounted in its place. */
    if (!volume->required)
        buffer_printf(&text, "ConditionPathExists=/run/muster/volume-notes/%s.mounted\n", volume->name);
    return buffer_take(&text);
}

/* 1 if it had to be written. */
static int write_drop_in(const char *base, const char *unit, const VolumeConfig *volume, StrList *kept,
                         Error *err) {
    auto_free char *directory = str_printf("%s/%s.d", base, unit);
    auto_free char *path = str_printf("%s/" DROP_IN_PREFIX "%s.conf", directory, volume->name);
    auto_free char *text = drop_in_text(volume);
    auto_buffer Buffer old = { 0 };

    strlist_add(kept, path);
    if (file_read(path, MIB, &old, err) >= 0 && str_eq(buffer_text(&old), text))
        return 0;
    int r = directory_make(directory, 0755, err);
    if (r >= 0)
        r = file_write(path, text, strlen(text), 0644, WRITE_DURABLE, err);
    return r < 0 ? r : 1;
}

int consumers_install(Systemd *systemd, const Config *config, Error *err) {
    auto_strlist StrList kept = { 0 };
    CLEANUP(globfree) glob_t found = { 0 };
    bool changed = false;

    FOR_EACH (volume, &config->volumes)
        FOR_EACH (unit, &volume->before) {
            int r = write_drop_in(UNITS_DIRECTORY, *unit, volume, &kept, err);
            if (r == -EROFS)
                r = write_drop_in(FALLBACK_DIRECTORY, *unit, volume, &kept, err);
            if (r < 0)
                return r;
            changed = changed || r > 0;
        }

    (void) glob("{" UNITS_DIRECTORY "," FALLBACK_DIRECTORY "}/*.d/" DROP_IN_PREFIX "*.conf", GLOB_BRACE, NULL,
                &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!strlist_has(&kept, found.gl_pathv[i]) && unlink(found.gl_pathv[i]) == 0)
            changed = true;
    return changed ? systemd_reload(systemd, err) : 0;
}

static void ledger_read(const char *ledger, StrList *units) {
    auto_buffer Buffer text = { 0 };
    Error ignored;

    if (file_read(ledger, MIB, &text, &ignored) >= 0)
        strlist_split(units, str_after(buffer_text(&text), LEDGER_HEADER "\n") ?: "", "\n");
}

static int ledger_add(const char *ledger, const StrList *more, Error *err) {
    auto_strlist StrList units = { 0 };

    if (more->count == 0)
        return 0;
    strlist_add(&units, LEDGER_HEADER);
    ledger_read(ledger, &units);
    FOR_EACH (unit, more)
        if (!strlist_has(&units, *unit))
            strlist_add(&units, *unit);

    auto_free char *text = strlist_join(&units, "\n");
    return file_write(ledger, text, strlen(text), 0644, WRITE_VOLATILE, err);
}

static bool has_just_stopped(Systemd *systemd, const char *unit) {
    auto_free char *path = NULL;
    sd_bus *bus = NULL;
    uint64_t stopped = 0;
    struct timespec now;
    Error ignored;

    return systemd_bus(systemd, &bus, &ignored) >= 0 &&
           sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit, &path) >= 0 &&
           sd_bus_get_property_trivial(bus, "org.freedesktop.systemd1", path, "org.freedesktop.systemd1.Unit",
                                       "InactiveEnterTimestampMonotonic", NULL, 't', &stopped) >= 0 &&
           stopped > 0 && clock_gettime(CLOCK_MONOTONIC, &now) == 0 &&
           (Usec) now.tv_sec * SECOND < stopped + JUST_STOPPED;
}

/* A unit that is not loaded cannot be stopped, and need not be. */
static int stop_all(Systemd *systemd, const StrList *units, Error *err) {
    int r = 0;

    FOR_EACH (unit, units)
        if (r >= 0 && (r = systemd_queue(systemd, "StopUnit", *unit, err)) == -ENOENT)
            r = 0;
    FOR_EACH (unit, units)
        if (r >= 0)
            r = systemd_await_job(systemd, *unit, err);
    return r;
}

int consumers_hold_back(Systemd *systemd, const VolumeConfig *volume, const char *ledger, Error *err) {
    auto_strlist StrList early = { 0 };

    FOR_EACH (unit, &volume->before)
        if (systemd_is_running(systemd, *unit, &(Error){ 0 }) > 0) {
            log_warning("stopping %s, which started without volume %s", *unit, volume->name);
            strlist_add(&early, *unit);
        }

    int r = ledger_add(ledger, &early, err);
    return r < 0 ? r : stop_all(systemd, &early, err);
}

static void note_running(Systemd *systemd, const StrList *roots, StrList *running) {
    auto_strlist StrList pending = { 0 };
    auto_strlist StrList visited = { 0 };
    Error ignored;

    strlist_extend(&pending, roots);
    for (size_t i = 0; i < pending.count; i++) {
        const char *unit = pending.items[i];
        if (strlist_has(&visited, unit))
            continue;
        strlist_add(&visited, unit);
        if (!str_ends_with(unit, ".mount") &&
            (systemd_is_running(systemd, unit, &ignored) > 0 || has_just_stopped(systemd, unit) ||
             systemd_has_job(systemd, unit, &ignored) > 0))
            strlist_add(running, unit);
        (void) systemd_get_list(systemd, unit, "Unit", "RequiredBy", &pending, &ignored);
        (void) systemd_get_list(systemd, unit, "Unit", "BoundBy", &pending, &ignored);
    }
}

int consumers_stop(Systemd *systemd, const VolumeConfig *volume, const char *ledger, bool spare_gate,
                   Error *err) {
    auto_mount_points MountPoints points = mount_points_of(volume);
    auto_strlist StrList units = { 0 };
    auto_strlist StrList running = { 0 };

    consumers_of(volume, &units);
    FOR_EACH (point, &points) {
        auto_free char *unit = mount_unit_name(point->path);
        strlist_add(&units, unit);
    }
    note_running(systemd, &units, &running);
    if (volume->required)
        strlist_add(&running, READY_TARGET);

    /* While the gate is starting, nothing that requires it runs. */
    int r = ledger_add(ledger, &running, err);
    return r < 0 || (spare_gate && volume->required) ? r : stop_all(systemd, &units, err);
}

static void start(Systemd *systemd, const char *unit) {
    Error err;

    if (systemd_queue(systemd, "StartUnit", unit, &err) < 0)
        log_warning("%s", err.text);
}

int consumers_resume(Systemd *systemd, const char *ledger, Error *err) {
    auto_strlist StrList units = { 0 };

    ledger_read(ledger, &units);
    /* An engine is for the cluster step to start, once it has seen whose data the disk holds. */
    FOR_EACH (unit, &units)
        if (!str_after(*unit, "muster-") || str_eq(*unit, READY_TARGET)) {
            log_info("starting %s again", *unit);
            start(systemd, *unit);
        }
    return units.count > 0 ? file_remove(ledger, err) : 0;
}

void consumers_start_enabled(Systemd *systemd, const VolumeConfig *volume) {
    FOR_EACH (unit, &volume->before)
        if (systemd_is_enabled(systemd, *unit, &(Error){ 0 }) > 0)
            start(systemd, *unit);
}
