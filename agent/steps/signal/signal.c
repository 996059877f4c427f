/* The signal step: settles on one verdict, keeps it, and delivers it. */
#include "steps/steps.h"

#include "base/log.h"
#include "signal/delivery.h"
#include "signal/heartbeat.h"
#include "steps/cluster/leave.h"
#include "steps/signal/await_boot.h"
#include "steps/signal/failure_report.h"

/* A verdict reached at the deadline still needs time to travel. */
#define DELIVERY_GRACE (2 * MINUTE)

#define REPEAT_POLL (5 * SECOND)

static bool has_recipient(const Step *step) {
    auto_delivery Delivery delivery = delivery_open(step->config, &step->node);

    return delivery.count > 0;
}

/* Takes a faulty configuration too: that is a failure to report. */
static int await_configuration(Step *step, int watch, Error *err) {
    auto_child Child heartbeat = { 0 };

    for (;;) {
        auto_record StepRecord config = { 0 };
        record_read(step->paths.runtime, "config", &config);

        int r = step_load(step, true, err);
        bool overdue = step->node.deadline > 0 && clock_left(step->node.deadline) == 0;
        bool timed_out = config.state == STEP_FAILED && overdue && config.finished >= step->node.deadline;
        if (config.state == STEP_DONE || (config.state == STEP_FAILED && !timed_out))
            return r;

        /* With nobody to tell yet, stay: user data that comes late may name someone. */
        if (overdue && r >= 0 && has_recipient(step))
            return 0;
        if (r >= 0 && step->node.deadline == FOREVER)
            heartbeat_start(&heartbeat, step->config, &step->node);
        step_progress(step, "waiting for the configuration");
        records_wait(watch, step_pause(step, MINUTE));
    }
}

static int deliver(Step *step, Delivery *delivery, Verdict *verdict, const char *saved_in, Error *err) {
    Usec failed_at = verdict->success ? 0 : failure_report_time(&step->paths);
    Usec held_until = failed_at ? delivery_hold_failure(delivery, failed_at) : 0;
    Usec grace = MIN(DELIVERY_GRACE, step->node.deadline - step->node.began);
    Usec limit = MAX(step->node.deadline, MAX(clock_now(), held_until) + grace);

    for (;;) {
        Usec next = delivery_try(delivery, verdict, saved_in);
        auto_free char *problems = delivery_problems(delivery, verdict);
        if (!problems)
            return 0;

        /* Permanent, or systemd would start the step again and the retries would have no bound. */
        if (next == FOREVER || clock_left(limit) == 0)
            return error_permanent(err, -EIO, "could not signal %s by %s", verdict_status(verdict), problems);
        step_progress(step, "still to signal %s by %s", verdict_status(verdict), problems);
        clock_sleep(clock_left(MIN(next, limit)));
    }
}

static void publish_verdict(Step *step, const Verdict *verdict) {
    json_object *facts = json_new_object();

    json_set_string(facts, "verdict", verdict_status(verdict));
    json_set_string(facts, "reason", verdict->reason);
    step_set_facts(step, facts);
}

static int fail_for_unit(Step *step, const Verdict *verdict) {
    Error err;

    error_write(&err, true, "%s", verdict->reason);
    return step_fail(step, &err);
}

/* No verdict is kept, so a signal that is configured later still gets a true one. */
static int run_without_recipients(Step *step, int watch) {
    auto_verdict Verdict verdict = { 0 };
    const NodeConfig *node = &step->config->node;

    if ((node->require.count > 0 || node->report_to) && await_boot(step, watch, &verdict))
        return fail_for_unit(step, &verdict);
    return step_succeed(step, "no %ssignal is configured", step->config->signals.count > 0 ? "usable " : "");
}

/* Entering service again is judged afresh, by a new deadline. The node's one verdict stays as it is. */
static int answer_again(Step *step, int watch, Delivery *delivery, const StrList *satisfied, Error *err) {
    auto_child Child heartbeat = { 0 };
    auto_verdict Verdict answer = { 0 };

    log_info("this VM is entering service again");
    step->node.began = clock_now();
    step->node.deadline = step->node.began + step->config->node.timeout;
    heartbeat_start(&heartbeat, step->config, &step->node);
    (void) await_boot(step, watch, &answer);
    strlist_extend(&answer.delivered, satisfied);

    if (!answer.success)
        leave_before_failure(step, watch);
    int r = deliver(step, delivery, &answer, NULL, err);
    if (r >= 0 && !answer.success)
        return error_permanent(err, -EIO, "could not enter service again: %s", answer.reason);
    return r;
}

/* Trouble with watching is only logged: a member that reboots must not need the cloud. */
static int stay_for_new_questions(Step *step, int watch, Delivery *delivery) {
    Backoff backoff = { .first = SECOND, .longest = MINUTE };

    for (;;) {
        auto_strlist StrList satisfied = { 0 };
        Error err;

        int r = delivery_poll(delivery, &satisfied, &err);
        if (r < 0 && backoff.current == 0)
            log_warning("cannot tell whether a new answer is wanted: %s", err.text);
        if (r > 0 && answer_again(step, watch, delivery, &satisfied, &err) < 0)
            return step_fail(step, &err);
        if (r > 0)
            (void) step_succeed(step, "in service again");
        if (r >= 0)
            backoff_reset(&backoff);
        clock_sleep(r < 0 ? backoff_next(&backoff) : REPEAT_POLL);
    }
}

/* A full root disk may be the very failure to report, so it must not silence the report. */
static int keep_verdict(const Step *step, const Verdict *verdict, const char **directory, Error *err) {
    if (verdict_save(*directory, verdict, err) >= 0)
        return 0;
    log_warning("a reboot will not remember this node's verdict: %s", err->text);
    *directory = step->paths.runtime;
    return verdict_save(*directory, verdict, err);
}

int signal_step(Step *step) {
    auto_child Child heartbeat = { 0 };
    auto_fd int watch = records_watch(step->paths.runtime);
    auto_verdict Verdict verdict = { 0 };
    bool unit_to_blame = false;
    Error err;

    if (await_configuration(step, watch, &err) < 0) {
        err.permanent = true;
        return step_fail(step, &err);
    }

    auto_delivery Delivery delivery = delivery_open(step->config, &step->node);
    if (delivery.count == 0)
        return run_without_recipients(step, watch);

    const char *keep_in = step->paths.state;
    int r = verdict_load(keep_in, &step->node, &verdict, &err);
    if (r == 0 && (r = verdict_load(step->paths.runtime, &step->node, &verdict, &err)) > 0)
        keep_in = step->paths.runtime;
    if (r >= 0 && verdict.delivered.count < delivery.count)
        heartbeat_start(&heartbeat, step->config, &step->node);
    if (r == 0) {
        unit_to_blame = await_boot(step, watch, &verdict);
        r = keep_verdict(step, &verdict, &keep_in, &err);
    }
    if (r < 0)
        return step_fail(step, &err);

    size_t delivered_before = verdict.delivered.count;
    publish_verdict(step, &verdict);
    if (!verdict.success && delivered_before == 0)
        leave_before_failure(step, watch);
    if (deliver(step, &delivery, &verdict, keep_in, &err) < 0)
        return step_fail(step, &err);
    child_stop(&heartbeat);
    if (unit_to_blame)
        return fail_for_unit(step, &verdict);

    auto_free char *labels = delivery_labels(&delivery);
    bool sent_now = verdict.delivered.count > delivered_before;
    auto_free char *summary = verdict_describe(&verdict, sent_now ? "sent" : "was sent earlier", labels);
    r = sent_now ? step_succeed_quietly(step, summary) : step_succeed(step, "%s", summary);
    return verdict.success && delivery_may_repeat(&delivery) ? stay_for_new_questions(step, watch, &delivery)
                                                             : r;
}

void signal_plan(const Config *config, const Node *node, const Paths *paths, json_object *rows) {
    auto_verdict Verdict verdict = { 0 };
    Error err;

    int r = verdict_load(paths->state, node, &verdict, &err);
    FOR_EACH (signal, &config->signals) {
        bool sent = strlist_has(&verdict.delivered, signal->name);
        char reason[ERROR_TEXT_MAX];

        if (r < 0)
            STR_COPY(reason, err.text);
        else if (r == 0)
            STR_FORMAT(reason, "%s gets the verdict once the boot has succeeded or failed", signal->type);
        else
            STR_FORMAT(reason, "%s has %s this node's verdict, %s", signal->type,
                       sent ? "had" : "not yet had", verdict_status(&verdict));
        plan_add(rows, "signal", signal->name, r < 0 ? "refuse" : sent ? "none" : "send", reason);
    }
}
