/* attach-driver CONFIGURATION: Attach=yes, turn by turn, without the machine's disks or its clock. A request
 * names the volume, and may let some seconds pass first. */
#include "driver.h"

#include "base/memory.h"
#include "base/random.h"
#include "steps/config/sources.h"
#include "volume/attach/attach.h"
#include "volume/attach/choice.h"

typedef struct Bench {
    Clock clock;
    Usec time;
    Config *config;
    Node node;
    Paths paths;
    Attacher **attachers;
} Bench;

static Usec bench_now(Clock *clock) {
    return ((Bench *) clock)->time;
}

static uint64_t bench_random(UNUSED Clock *clock) {
    return random_u64();
}

static void answer(void *context, json_object *request, json_object *reply) {
    static const char *const names[] = {
        [ATTACH_WAIT] = "wait",      [ATTACH_REFUSE] = "refuse",    [ATTACH_KEEP] = "keep",
        [ATTACH_REQUEST] = "attach", [ATTACH_TAKE_BACK] = "detach",
    };
    Bench *bench = context;

    bench->time += json_get_u64(request, "seconds") * SECOND;
    for (size_t i = 0; i < bench->config->volumes.count; i++) {
        const VolumeConfig *volume = &bench->config->volumes.items[i];
        if (!str_eq(volume->name, json_get_string(request, "volume")))
            continue;
        if (!bench->attachers[i])
            bench->attachers[i] =
                attacher_new(bench->config, volume, &bench->node, &bench->paths, &bench->clock);

        AttachDecision decision = attacher_turn(bench->attachers[i]);
        auto_free char *chosen = choice_read(volume, &bench->node, &bench->paths);
        json_set_string(reply, "action", names[decision.action]);
        json_set_string(reply, "reason", decision.reason);
        json_set_string(reply, "chosen", chosen);
        json_set_string(reply, "place", decision.disk ? decision.disk->place : "");
    }
}

int main(int argc, char **argv) {
    Bench bench = { .clock = { bench_now, bench_random }, .time = SECOND, .paths = paths_find(true) };
    auto_sources Sources sources = { 0 };
    Error err = { .text = "usage: attach-driver CONFIGURATION" };

    int r = argc == 2 ? sources_add(&sources, "argument", argv[1], strlen(argv[1]), &err) : -EINVAL;
    if (r >= 0)
        r = sources_check(&sources, &bench.config, &err);
    if (r >= 0)
        r = identify_by_platform(bench.config, &bench.node, &err);
    if (r >= 0) {
        bench.attachers = xcalloc(bench.config->volumes.count, sizeof(Attacher *));
        r = driver_serve(answer, &bench);
        for (size_t i = 0; i < bench.config->volumes.count; i++)
            attacher_free(bench.attachers[i]);
        free(bench.attachers);
    } else
        (void) fprintf(stderr, "%s\n", err.text);
    config_free(bench.config);
    node_clear(&bench.node);
    paths_clear(&bench.paths);
    return r == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
