#include "steps/cluster/leave.h"

#include "base/log.h"
#include "steps/cluster/status.h"

#define NOTICE_POLL (5 * SECOND)
#define HOLD_EVERY (10 * SECOND) /* a third of the shortest heartbeat time-out that a cloud allows */
#define RELEASE_RETRY (2 * SECOND)
#define WITHDRAWAL_PATIENCE MINUTE

static char *order_path(const Paths *paths) {
    return path_join(paths->state, "left.json");
}

static char *withdrawal_path(const Paths *paths) {
    return path_join(paths->runtime, "withdrawn");
}

/* Wakes the cluster step, which watches only the runtime directory. */
static void wake_agent(const Paths *paths) {
    auto_free char *path = path_join(paths->runtime, "wake");

    (void) file_write(path, "", 0, 0600, WRITE_VOLATILE, &(Error){ 0 });
}

int leave_order(const Paths *paths, const char *node_id, Error *err) {
    auto_free char *path = order_path(paths);
    auto_json json_object *order = json_new_object();

    json_set_u64(order, "format", 1);
    json_set_string(order, "node", node_id);
    int r = json_write_file(path, order, 0600, WRITE_DURABLE, err);
    wake_agent(paths);
    return r;
}

bool leave_is_ordered(const Paths *paths, const char *node_id) {
    auto_free char *path = order_path(paths);
    auto_json json_object *order = NULL;

    return json_read_file(path, &order, &(Error){ 0 }) >= 0 &&
           str_eq(json_get_string(order, "node"), node_id);
}

int leave_cancel(const Paths *paths, Error *err) {
    auto_free char *order = order_path(paths);

    int r = file_remove(order, err);
    if (r >= 0)
        r = leave_forget_withdrawal(paths, err);
    wake_agent(paths);
    return r;
}

int leave_forget_withdrawal(const Paths *paths, Error *err) {
    auto_free char *path = withdrawal_path(paths);

    return file_remove(path, err);
}

bool leave_is_withdrawal(const Paths *paths) {
    auto_free char *path = withdrawal_path(paths);

    return access(path, F_OK) == 0;
}

void leave_before_failure(Step *step, int watch) {
    const ClusterConfig *config = &step->config->cluster;
    Usec limit = clock_now() + MIN(WITHDRAWAL_PATIENCE, step->config->node.timeout);
    auto_free char *path = withdrawal_path(&step->paths);
    auto_record StepRecord cluster = { 0 };
    Error err;

    /* Neither a worker nor a lone node can cost anyone quorum. */
    if (!config->store || !str_eq(config->role, "voter"))
        return;
    if (file_write(path, "", 0, 0600, WRITE_VOLATILE, &err) < 0) {
        log_warning("%s", err.text);
        return;
    }
    for (;;) {
        record_read(step->paths.runtime, "cluster", &cluster);
        ClusterStatus status = cluster_status_from_json(cluster.facts);
        if (!status.is_new || !status.member_id || status.departure == DEPARTURE_LAST_VOTER ||
            status.departure == DEPARTURE_LEFT || clock_left(limit) == 0)
            return;
        step_progress(step, "leaving the cluster before signalling failure");
        records_wait(watch, clock_left(limit));
    }
}

static void warn_once(Departure *departure, int result, const char *doing, const Error *err) {
    if (result < 0 && !departure->troubled)
        log_warning("%s: %s", doing, err->text);
    departure->troubled = result < 0;
}

void departure_poll_notice(Departure *departure, Fleet *fleet) {
    Error err;

    if (!fleet || clock_left(departure->next_poll) > 0)
        return;

    Usec began = clock_now();
    int r = fleet_notice(fleet, &err);
    if (!departure->noticed_at)
        warn_once(departure, r, "cannot watch for a termination notice", &err);
    if (r == 0)
        *departure = (Departure){ 0 };
    else if (r > 0 && !departure->noticed_at)
        departure->noticed_at = clock_now();

    /* After a slow reply, the loop gets time for its other work. */
    departure->next_poll = MAX(began + NOTICE_POLL, clock_now() + NOTICE_POLL * 3 / 4);
}

Usec departure_fit_pause(const Departure *departure, const Fleet *fleet, Usec pause) {
    Usec left = clock_left(departure->next_poll);

    return fleet && fleet->ops->notice && left <= pause + pause / 3 ? left : pause;
}

const char *departure_reason(Departure *departure, const Step *step, Fleet *fleet, bool is_new) {
    departure_poll_notice(departure, fleet);
    if (departure->noticed_at)
        return "the cloud is taking this VM out of service";
    if (leave_is_ordered(&step->paths, step->node.id))
        return "muster leave was run; muster up lets it join again";
    if (is_new && leave_is_withdrawal(&step->paths))
        return "its boot has failed; muster up lets it try again";
    return NULL;
}

void departure_answer_cloud(Departure *departure, const Step *step, Fleet *fleet, bool may_go) {
    Error err;

    if (!departure->noticed_at || departure->released)
        return;

    bool release = may_go || clock_now() - departure->noticed_at >= step->config->node.timeout;
    _Atomic Usec *next = release ? &departure->next_release : &departure->next_hold;
    if (clock_left(*next) > 0)
        return;

    Usec began = clock_now();
    int r = release ? fleet_release(fleet, &err) : fleet_hold(fleet, &err);
    warn_once(departure, r, "cannot answer the termination hook", &err);
    *next = release ? clock_now() + RELEASE_RETRY : began + HOLD_EVERY;
    if (!release || r < 0)
        return;
    departure->released = true;
    log_info("%s", may_go ? "the cloud may take this VM now"
                          : "gave up waiting to leave; the cloud may take this VM now");
}
