#include "steps/volumes/hold.h"

#include "base/files.h"
#include "base/log.h"
#include "volume/consumers.h"
#include "volume/transient.h"

#define CONFIG_UNIT "muster-config.service"

/* The network may need a service that it is not ordered after, and must get it in the end. */
#define HOLD_AT_MOST (90 * SECOND)

/* A way in for the operator, and what other services call on demand. */
static const char *const needed_early[] = { CONFIG_UNIT, "ssh",    "getty", "serial-getty",
                                            "dbus",      "polkit", NULL };
static const char *const no_users_of_volumes[] = { "muster-", "systemd-", "cloud-", NULL };

static bool starts_with_any(const char *unit, const char *const *prefixes) {
    while (*prefixes && !str_after(unit, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static int list_waiting_units(Systemd *systemd, StrList *units, Error *err) {
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    const char *unit = NULL, *type = NULL, *state = NULL;
    sd_bus *bus = NULL;

    if (systemd_bus(systemd, &bus, err) < 0)
        return -EAGAIN;
    int r = sd_bus_call_method(bus, SYSTEMD_MANAGER, "ListJobs", NULL, &reply, "");
    if (r >= 0)
        r = sd_bus_message_enter_container(reply, 'a', "(usssoo)");
    while (r > 0 && (r = sd_bus_message_read(reply, "(usssoo)", NULL, &unit, &type, &state, NULL, NULL)) > 0)
        if (str_eq(type, "start") && str_eq(state, "waiting"))
            strlist_add(units, unit);
    return r < 0 ? error_code(err, r, "systemd: cannot list its jobs") : 0;
}

/* Adds all that the units wait for, directly or not. Holding one of those would make an ordering cycle. */
static int add_predecessors(Systemd *systemd, const StrList *waiting, StrList *units, Error *err) {
    for (size_t i = 0; i < units->count; i++) {
        auto_strlist StrList after = { 0 };

        int r = systemd_get_list(systemd, units->items[i], "Unit", "After", &after, err);
        if (r < 0)
            return r;
        FOR_EACH (unit, &after)
            if (strlist_has(waiting, *unit) && !strlist_has(units, *unit))
                strlist_add(units, *unit);
    }
    return 0;
}

static int append_release(sd_bus_message *call, const void *program) {
    return sd_bus_message_append(
        call, "(sv)(sv)(sv)(sv)(sv)(sv)", "Description", "s", "muster: let the held services start", "Type",
        "s", "oneshot", "DefaultDependencies", "b", 0, "Before", "as", 1, VOLUMES_UNIT, "CollectMode", "s",
        "inactive-or-failed", "ExecStart", "a(sasb)", 1, program, 3, "muster", "hold", "end", 0);
}

int hold_begin(Systemd *systemd, Error *err) {
    auto_strlist StrList waiting = { 0 };
    auto_strlist StrList spared = { 0 };
    auto_strlist StrList candidates = { 0 };
    auto_strlist StrList held = { 0 };
    auto_free char *program = realpath("/proc/self/exe", NULL);

    int r =
        program ? list_waiting_units(systemd, &waiting, err) : error_errno(err, "cannot find muster itself");
    FOR_EACH (unit, &waiting) {
        if (starts_with_any(*unit, needed_early))
            strlist_add(&spared, *unit);
        else if (str_ends_with(*unit, ".service") && !starts_with_any(*unit, no_users_of_volumes))
            strlist_add(&candidates, *unit);
    }
    if (r >= 0 && candidates.count > 0)
        r = add_predecessors(systemd, &waiting, &spared, err);
    FOR_EACH (unit, &candidates)
        if (!strlist_has(&spared, *unit))
            strlist_add(&held, *unit);
    if (r < 0 || held.count == 0)
        return r;

    auto_free char *names = strlist_join(&held, ", ");
    log_info("until the configuration is read, holding back %s", names);
    return transient_start(systemd, "muster-release.service",
                           &(Transient){ append_release, program, .before = &held }, err);
}

int hold_install(const Step *step, Systemd *systemd, Error *err) {
    auto_free char *path = path_join(step->paths.state, "volume-users");
    const Config *config = step->config;
    bool configured = config->volumes.count > 0 || config->signals.count > 0 || config->cluster.type;

    /* The first boot that counts is the first with a configuration. */
    int r = consumers_install(systemd, config, err);
    return r < 0 || !configured || access(path, F_OK) == 0
               ? r
               : file_write(path, "", 0, 0644, WRITE_DURABLE, err);
}

/* It waits by itself, since systemd 252 cannot give a transient unit's job a time limit. */
int hold_end(Step *step, Systemd *systemd, Error *err) {
    Usec deadline = clock_now() + HOLD_AT_MOST;
    StepState state;

    while ((state = record_state(step->paths.runtime, "config")) != STEP_DONE) {
        if (state == STEP_FAILED || clock_left(deadline) == 0)
            return error_set(err, -EAGAIN, "letting the held services start without the configuration");
        clock_sleep(50 * MSEC);
    }

    int r = step_load(step, false, err);
    return r < 0 ? r : hold_install(step, systemd, err);
}
