#include "volume/transient.h"

#define UNIT_EXISTS "org.freedesktop.systemd1.UnitExists"
#define CALL_TIMEOUT (5 * MINUTE)

int transient_start(Systemd *systemd, const char *unit, const Transient *transient, Error *err) {
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *call = NULL;
    CLEANUP(sd_bus_error_free) sd_bus_error failure = SD_BUS_ERROR_NULL;
    sd_bus *bus = NULL;

    if (systemd_bus(systemd, &bus, err) < 0)
        return -EAGAIN;
    int r = sd_bus_message_new_method_call(bus, &call, SYSTEMD_MANAGER, "StartTransientUnit");
    if (r >= 0)
        r = sd_bus_message_append(call, "ss", unit, "fail");
    if (r >= 0)
        r = sd_bus_message_open_container(call, 'a', "(sv)");
    if (r >= 0)
        r = transient->append_properties(call, transient->context);
    FOR_EACH (other, transient->before) {
        if (r >= 0)
            r = sd_bus_message_append(call, "(sv)", "Before", "as", 1, *other);
        if (r >= 0 && transient->stops_them)
            r = sd_bus_message_append(call, "(sv)", "PropagatesStopTo", "as", 1, *other);
    }
    if (r >= 0)
        r = sd_bus_message_close_container(call);
    if (r >= 0)
        r = sd_bus_message_append(call, "a(sa(sv))", 0);
    if (r >= 0)
        r = sd_bus_call(bus, call, CALL_TIMEOUT, &failure, NULL);
    if (r >= 0)
        return 0;
    return error_set(err, sd_bus_error_has_name(&failure, UNIT_EXISTS) ? -EEXIST : -EAGAIN, "systemd: %s: %s",
                     unit, failure.message ?: strerror(-r));
}
