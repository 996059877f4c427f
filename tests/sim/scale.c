/* A whole fleet boots at once, at the agent's true pace and with its default times, against a store and an
 * API that refuse what goes over their limits. */
#include <inttypes.h>
#include <stdio.h>

#include "machine.h"
#include "schedule.h"

#define BOOT_SPREAD (10 * SECOND)
#define BOOT_WITHIN (2 * MINUTE) /* the API alone takes 50 s for a thousand signals */

enum {
    VOTERS = 5,
    FEW = 100,
    MANY = 1000,
    GROWTH_PERCENT_MAX = 50,
    REFUSALS_MAX = 3, /* for each worker, by both services together */
    STORE_REQUESTS_PER_SECOND = 200,
    CLOUD_REQUESTS_PER_SECOND = 20,
};

/* Of all workers together, to the store and the API. */
typedef struct Cost {
    Requests store, cloud;
} Cost;

static bool all_have_succeeded(void) {
    bool all = true;

    FOR_EACH (machine, &world.machines) {
        if ((*machine)->signalled == SIGNALLED_FAILURE)
            violation("scale", "%s has failed: %s", (*machine)->id,
                      (*machine)->records[PROCESS_CLUSTER].detail);
        all &= (*machine)->signalled == SIGNALLED_SUCCESS;
    }
    return all;
}

static void add(Requests *sum, const Requests *part) {
    sum->served += part->served;
    sum->refused += part->refused;
}

static Cost boot_fleet(const Model *model, uint64_t seed, bool tracing, unsigned workers) {
    Cost cost = { 0 };

    world_begin(model, seed, tracing);
    world_configure("", "Size=5\n");
    world.store_throttle.per_second = STORE_REQUESTS_PER_SECOND;
    world.cloud_throttle.per_second = CLOUD_REQUESTS_PER_SECOND;
    for (unsigned i = 0; i < VOTERS + workers; i++)
        machine_boot_after(machine_new(i >= VOTERS, NULL, 0), draw_between(0, BOOT_SPREAD));
    while (!all_have_succeeded()) {
        if (world.now > BOOT_WITHIN)
            violation("scale", "%u workers and their voters have not all succeeded in time", workers);
        world_run_for(SECOND);
    }

    FOR_EACH (machine, &world.machines)
        if ((*machine)->worker) {
            add(&cost.store, &(*machine)->of_store);
            add(&cost.cloud, &(*machine)->of_cloud);
        }
    printf("%s, %u workers: all succeeded in %" PRIu64 " s. Requests of each: store %.1f, and %.1f refused; "
           "API %.1f, and %.1f refused\n",
           model->engine->type, workers, world.now / SECOND, (double) cost.store.served / workers,
           (double) cost.store.refused / workers, (double) cost.cloud.served / workers,
           (double) cost.cloud.refused / workers);
    return cost;
}

static void compare(const char *service, Requests few, Requests many) {
    if (many.served * FEW * 100 > few.served * MANY * (100 + GROWTH_PERCENT_MAX))
        violation("scale", "a worker's requests of the %s grow with the fleet", service);
    if (many.refused == 0)
        violation("simulator", "the %s's limit was never reached", service);
}

void scale_run(const Model *model, uint64_t seed, bool tracing) {
    Cost few = boot_fleet(model, seed, tracing, FEW), many = boot_fleet(model, seed, tracing, MANY);

    compare("store", few.store, many.store);
    compare("API", few.cloud, many.cloud);

    /* A client learns of a limit only by being refused, so these must grow; spreading out keeps them few. */
    if (many.store.refused + many.cloud.refused > (uint64_t) MANY * REFUSALS_MAX)
        violation("scale", "workers press the store or the API though it refuses them");
}
