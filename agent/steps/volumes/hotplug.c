#include "base/log.h"
#include "base/memory.h"
#include "steps/steps.h"
#include "steps/volumes/workers.h"

int hotplug_step(Step *step) {
    auto_crew Crew crew = { 0 };
    auto_strlist StrList said = { 0 };
    Error err;

    if (step->config->volumes.count == 0) {
        step_set_facts(step, NULL);
        return step_succeed(step, "no volumes to watch");
    }
    if (crew_start(&crew, step, false, &err) < 0)
        return step_fail(step, &err);
    FOR_EACH (tender, &crew)
        strlist_add(&said, tender->report.detail);
    (void) step_succeed(step, "watching for disks that come, go or grow");

    for (;;) {
        crew_turn(&crew);
        for (size_t i = 0; i < said.count; i++) {
            const Tender *tender = &crew.items[i];
            if (str_eq(said.items[i], tender->report.detail))
                continue;
            str_replace(&said.items[i], tender->report.detail);
            bool refused = tender->report.state == VOLUME_REFUSED;
            log_event(refused ? LOG_ERR : LOG_INFO, refused ? EVENT_VOLUME_REFUSED : NULL, "volume %s: %s",
                      tender->volume->name, tender->report.detail);
        }
    }
}
