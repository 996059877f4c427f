#include "schedule.h"

#include "machine.h"
#include "operator.h"
#include "turns.h"

#define LOOK_EVERY (5 * SECOND)
#define SETTLE_WITHIN (15 * MINUTE)

/* Shorter than the defaults, so that every wait can run out within a fault. */
#define TIMES "TakeoverAfter=10s\nReapAfter=20s\nGoneAfter=70s\n[Node]\nTimeout=3min\n"

static void launch_machines(void) {
    static const unsigned sizes[] = { 1, 2, 3, 3, 3, 3, 3, 5 };
    unsigned voters = sizes[draw_between(0, ELEMENTS(sizes) - 1)];
    uint64_t workers = world.model->engine->has_workers ? draw_between(0, 2) : 0;
    Usec spread = one_in(3) ? 20 * SECOND : 300 * MSEC;
    bool has_peers = !one_in(3), wants_all = one_in(8);
    auto_free char *settings = str_printf("Size=%u\n%s" TIMES, voters, has_peers ? "" : "Peers=none\n");

    world.snapshot = (Snapshot){ .name = "sim", .cluster_id = "earlier", .revision = 1 };
    world.restores_at_founding = world.model->restores && one_in(12);
    trace(NULL, "Type=%s Size=%u%s%s%s", world.model->engine->type, voters, has_peers ? "" : " Peers=none",
          wants_all ? " ReadyWhen=full" : "", world.restores_at_founding ? " RestoreFrom=latest" : "");
    world_configure(wants_all ? "ReadyWhen=full\n" : "", settings);
    for (uint64_t i = 0; i < voters + workers; i++)
        machine_boot_after(machine_new(i >= voters, NULL, 0), draw_between(0, spread));
}

void schedule_run(const Model *model, uint64_t seed, bool tracing, Tally *tally) {
    Outcome outcome;
    Error why;

    world_begin(model, seed, tracing);
    world.sloth = one_in(50) ? 1 : (unsigned) draw_between(8, 24);

    Usec stormy = draw_between(10 * SECOND, 70 * SECOND);
    faults_begin(stormy, tally->faults);
    launch_machines();
    turns_begin(stormy);
    world_run_for(stormy);
    faults_end();
    trace(NULL, "no more faults begin");

    while (world.now < world.disturbed_until)
        world_run_for(LOOK_EVERY);

    Usec limit = world.now + SETTLE_WITHIN;
    while ((outcome = outcome_judge(world.now > limit, &why)) == OUTCOME_OPEN) {
        if (world.now > limit)
            violation("liveness", "%s", why.text);
        operator_follow_advice();
        world_run_for(LOOK_EVERY);
    }
    tally->outcomes[outcome]++;
    for (Excuse excuse = 0; excuse < EXCUSE_KINDS; excuse++)
        tally->excuses[excuse] += world.excuses >> excuse & 1;
    tally->steps += world.steps;
    tally->time += world.now;
}
