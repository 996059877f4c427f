#include "maintenance/vitals.h"

#include "base/log.h"
#include "roster/stamp.h"

#define LONGEST_PAUSE (30 * SECOND)

static void renew(Vitals *vitals, Engine *engine) {
    Error err = { 0 };

    if (engine->ops->maintenance->renew(engine, &vitals->expiry, &err) >= 0)
        err = (Error){ 0 };
    else if (!str_eq(err.text, vitals->renewal_problem.text))
        log_warning("this node's certificate needs attention: %s", err.text);
    vitals->renewal_problem = err;
}

static uint64_t count_set_aside(const Engine *engine) {
    auto_free char *home = stamp_directory(engine->ops->service->data_directory(engine->config));
    auto_free char *directory = path_join(home, "set-aside");
    auto_strlist StrList names = { 0 };

    (void) directory_list(directory, &names, &(Error){ 0 });
    return names.count;
}

Usec vitals_period(const Config *config) {
    return MIN(config->cluster.certificate_lifetime / 10, LONGEST_PAUSE);
}

void vitals_tend(Vitals *vitals, const Cluster *cluster, bool moved_on) {
    Engine *engine = cluster->engine;

    /* Reading the certificates takes milliseconds, so a run of changes is looked at once, at its end. */
    if (moved_on)
        vitals->next_look = 0;
    if (moved_on || cluster->facts.data == DATA_UNKNOWN || clock_left(vitals->next_look) > 0)
        return;
    if (engine->ops->maintenance->renew)
        renew(vitals, engine);
    vitals->set_aside = count_set_aside(engine);
    vitals->next_look = clock_now() + vitals_period(engine->config);
}
