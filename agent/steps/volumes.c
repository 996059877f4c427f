#include "base/log.h"
#include "steps/attaching.h"
#include "steps/steps.h"
#include "steps/volume_crew.h"
#include "volume/choice.h"
#include "volume/consumers.h"
#include "volume/format.h"

/* An optional volume whose disk is there is finished first, so that it is in place for the units after us. */
static bool holds_up(const Step *step, const Tender *tender) {
    if (tender->volume->required)
        return tender->report.state != VOLUME_READY;
    return clock_left(step->node.deadline) > 0 &&
           (!tender->reported || tender->report.state == VOLUME_PREPARING ||
            (tender->report.state == VOLUME_WAITING && !tender->report.absent &&
             (tender->due || tender->child)));
}

static int succeed(Step *step, const Crew *crew) {
    auto_strlist StrList parts = { 0 };

    FOR_EACH (tender, crew) {
        if (tender->report.state == VOLUME_READY)
            strlist_addf(&parts, "%s is mounted at %s", tender->volume->name, tender->volume->where);
        else
            strlist_addf(&parts, "%s (optional) is not mounted", tender->volume->name);
    }

    auto_free char *text = strlist_join(&parts, "; ");
    return step_succeed(step, "%s", text);
}

int volumes_step(Step *step) {
    auto_systemd Systemd *systemd = step->under_systemd ? systemd_new() : NULL;
    bool succeeded_before = step->record.state == STEP_DONE;
    auto_crew Crew crew = { 0 };
    Error err;

    if (systemd && consumers_install(systemd, step->config, &err) < 0)
        return step_fail(step, &err);
    if (step->config->volumes.count == 0) {
        step_set_facts(step, json_new_array());
        return step_succeed(step, "no volumes are configured");
    }
    if (crew_start(&crew, step, true, &err) < 0)
        return step_fail(step, &err);

    for (;;) {
        auto_strlist StrList waits = { 0 };
        bool all_reported = true;

        crew_turn(&crew);
        FOR_EACH (tender, &crew) {
            if (tender->volume->required && tender->report.state == VOLUME_REFUSED) {
                error_write(&err, true, "volume %s: %s", tender->volume->name, tender->report.detail);
                return step_fail(step, &err);
            }
            if (holds_up(step, tender))
                strlist_addf(&waits, "volume %s: %s", tender->volume->name, tender->report.detail);
            all_reported = all_reported && (tender->reported || !tender->volume->required);
        }
        if (waits.count == 0)
            return succeed(step, &crew);

        /* Started again long after the deadline, the step must first look before it can be late. */
        if (succeeded_before && !all_reported)
            continue;
        auto_free char *text = strlist_join(&waits, "; ");
        step_progress(step, "%s", text);
        if (step_overdue(step) && !succeeded_before)
            return step_time_out(step);
        if (step_overdue(step)) {
            /* Stay, so that units that wait for the disk's return keep their jobs. */
            error_write(&err, false, "%s", text);
            (void) step_fail(step, &err);
        }
    }
}

void volumes_plan(const Config *config, const Node *node, const Paths *paths, json_object *rows) {
    auto_resolved Resolved resolved = choices_resolve(config, node, paths);

    for (size_t i = 0; i < config->volumes.count; i++) {
        const VolumeConfig *volume = &resolved.config.volumes.items[i];
        OBSERVATION(seen);
        TopDirectory top;
        Error err;

        if (volume_observe(&resolved.config, volume, OBSERVE_TO_TELL, &seen, &err) < 0) {
            plan_add(rows, "volumes", volume->name, volume_action_name(VOLUME_WAIT), err.text);
            continue;
        }

        VolumeDecision decision = volume_decide(volume, &seen.facts);
        if (volume->attach && seen.facts.matches == 0 && decision.action == VOLUME_WAIT)
            attaching_plan(config, &config->volumes.items[i], node, paths, rows);
        else if (decision.action == VOLUME_FORMAT &&
                 top_directory_resolve(volume->owner, volume->mode, &top, &err) < 0)
            plan_add(rows, "volumes", volume->name, volume_action_name(VOLUME_REFUSE), err.text);
        else
            plan_add(rows, "volumes", volume->name, volume_action_name(decision.action), decision.reason);
    }
}
