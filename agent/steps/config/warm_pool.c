#include "steps/config/warm_pool.h"

#include "base/backoff.h"
#include "cloud/cloud.h"

#define POLL (2 * SECOND)

static int set_deadline(Step *step, Usec deadline, Error *err) {
    if (step->node.deadline == deadline)
        return 0;
    step->node.began = clock_now();
    step->node.deadline = deadline;
    return node_save(&step->node, step->paths.runtime, err);
}

int warm_pool_wait(Step *step, const Config *config, bool has_served, Error *err) {
    const CloudOps *cloud = cloud_select(config);
    Backoff backoff = { .first = 100 * MSEC, .longest = POLL };

    while (cloud->in_warm_pool) {
        bool waited = step->node.deadline == FOREVER;

        int r = cloud->in_warm_pool(config, waited, err);
        if (r == 0 && waited)
            return set_deadline(step, clock_now() + config->node.timeout, err);
        if (r == 0 || (r < 0 && has_served && !waited))
            break;
        if (r > 0 && set_deadline(step, FOREVER, err) < 0)
            return -EIO;

        if (r > 0)
            step_progress(step, "in a warm pool; waiting to enter service");
        else
            step_progress(step, "cannot tell whether this VM is in service: %s", err->text);
        if (step_overdue(step))
            return -ETIMEDOUT;
        clock_sleep(step_pause(step, backoff_next(&backoff)));
    }
    return 0;
}
