#include "cli/units.h"

#include "base/backoff.h"
#include "steps/table.h"

int units_stop_alone(Systemd *systemd, const char *unit, Error *err) {
    Backoff backoff = { .first = 5 * MSEC, .longest = 200 * MSEC };
    Usec deadline = clock_now() + 2 * MINUTE;

    int r = systemd_queue_alone(systemd, "StopUnit", unit, err);
    while (r >= 0 && (r = systemd_has_job(systemd, unit, err)) > 0)
        if (!backoff_sleep(&backoff, deadline))
            return error_set(err, -ETIMEDOUT, "%s has not stopped", unit);
    return r;
}

int units_stop_steps(Systemd *systemd, Error *err) {
    int r = units_stop_alone(systemd, READY_TARGET, err);

    for (size_t i = STEP_KIND_COUNT; r >= 0 && i-- > 0;) {
        auto_free char *unit = str_printf("muster-%s.service", step_kinds[i].name);
        r = units_stop_alone(systemd, unit, err);
    }
    return r;
}
