#include "steps/signal/await_boot.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/memory.h"
#include "io/systemd.h"
#include "signal/decide.h"
#include "steps/cluster/status.h"
#include "steps/signal/failure_report.h"

static const char *const watched_steps[] = { "config", "volumes", "cluster" };

static void facts_clear(VerdictFacts *facts) {
    free(facts->items);
}
#define auto_facts CLEANUP(facts_clear)

static bool observe_step(const Step *step, Condition *condition) {
    auto_record StepRecord record = { 0 };

    record_read(step->paths.runtime, condition->name, &record);
    if (record.state == STEP_DONE)
        condition->state = CONDITION_MET;
    else if (record.state == STEP_FAILED)
        condition->state = CONDITION_FAILED;
    STR_COPY(condition->detail, record.detail[0] ? record.detail : "not started");

    /* A member's concern about the other voters holds its success back, but not its readiness. */
    ClusterStatus cluster =
        cluster_status_from_json(str_eq(condition->name, "cluster") ? record.facts : NULL);
    if (record.state == STEP_DONE && cluster.type && !cluster.whole) {
        *condition = (Condition){ .name = condition->name };
        STR_COPY(condition->detail, cluster.concern);
    }
    return condition->state == CONDITION_MET;
}

static void observe_unit(Systemd *systemd, Condition *condition) {
    const char *unit = condition->name;
    auto_free char *active = NULL;
    auto_free char *load = NULL;
    Error err;

    condition->is_unit = true;
    if (systemd_get_string(systemd, unit, "Unit", "ActiveState", &active, &err) < 0)
        STR_COPY(condition->detail, err.text);
    else if (str_eq(active, "active") || str_eq(active, "reloading"))
        condition->state = CONDITION_MET;
    else if (str_eq(active, "failed") && systemd_has_job(systemd, unit, &err) == 0) {
        condition->state = CONDITION_FAILED;
        STR_FORMAT(condition->detail, "the unit failed; see journalctl -u %s", unit);
    } else if (systemd_get_string(systemd, unit, "Unit", "LoadState", &load, &err) >= 0 &&
               !str_eq(load, "loaded"))
        STR_FORMAT(condition->detail, "the unit is %s", load); /* cloud-init may yet install it */
    else
        STR_FORMAT(condition->detail, "the unit is %s", active);
}

static Condition *add_condition(VerdictFacts *facts, const char *name) {
    Condition *condition = APPEND(facts);

    condition->name = name;
    return condition;
}

static VerdictFacts observe(const Step *step, Systemd *systemd) {
    VerdictFacts facts = { .overdue = clock_left(step->node.deadline) == 0,
                           .timeout = step->node.deadline - step->node.began };
    bool steps_done = true;

    for (size_t i = 0; i < ELEMENTS(watched_steps); i++)
        steps_done &= observe_step(step, add_condition(&facts, watched_steps[i]));
    if (!step->under_systemd)
        return facts;

    if (steps_done)
        observe_unit(systemd, add_condition(&facts, READY_TARGET));
    FOR_EACH (unit, &step->config->node.require)
        observe_unit(systemd, add_condition(&facts, *unit));
    return facts;
}

bool await_boot(Step *step, int watch, Verdict *ret) {
    auto_systemd Systemd *systemd = systemd_new();
    Backoff unit_poll = { .first = 10 * MSEC, .longest = SECOND };

    if (!step->under_systemd && step->config->node.require.count > 0)
        log_warning("Require= is ignored without systemd");

    for (;;) {
        auto_facts VerdictFacts facts = observe(step, systemd);
        VerdictDecision decision = verdict_decide(&facts);
        bool on_unit = decision.cause && decision.cause->is_unit;

        if (decision.action != VERDICT_WAIT || !decision.cause) {
            *ret = verdict_make(&step->node, decision.action == VERDICT_SUCCESS, decision.reason);
            if (!ret->success)
                failure_report_send(step, ret->node, ret->reason);
            return on_unit;
        }

        /* The other steps log their own progress. */
        if (on_unit)
            step_progress(step, "%s", decision.reason);
        else {
            step_progress(step, "waiting for the %s step", decision.cause->name);
            backoff_reset(&unit_poll);
        }
        records_wait(watch, step_pause(step, on_unit ? backoff_next(&unit_poll) : SECOND));
    }
}
