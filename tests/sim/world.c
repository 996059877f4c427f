#include "world.h"

#include <inttypes.h>
#include <stdio.h>

#include "events.h"
#include "promises.h"
#include "raft.h"

World world;

void world_begin(const Model *model, uint64_t seed, bool tracing) {
    config_free(world.voter_config);
    config_free(world.worker_config);
    events_clear();
    world = (World){ .model = model, .chance = seed, .tracing = tracing, .sloth = 1, .now = SECOND };
    world.chance = draw();
}

static Config *parse_config(const char *role, const char *voters_settings, const char *settings) {
    auto_free char *text =
        str_printf("[Signal]\nType=simulated\n%s\n%s"
                   "[Cluster]\nType=%s\nName=sim\nStore=sim://store\nRole=%s\n%s%s",
                   world.model->settings, world.restores_at_founding ? "RestoreFrom=latest\n" : "",
                   world.model->engine->type, role, voters_settings, settings);
    auto_sources Sources sources = { 0 };
    Config *config = NULL;
    Error err;

    if (sources_add(&sources, "sim.conf", text, strlen(text), &err) < 0 ||
        config_parse(&sources, &config, &err) < 0)
        violation("simulator", "%s", err.text);
    return config;
}

void world_configure(const char *voters_settings, const char *settings) {
    world.voter_config = parse_config("voter", voters_settings, settings);
    if (world.model->engine->has_workers)
        world.worker_config = parse_config("worker", "", settings);
}

/* What the engines do by themselves, one move each. */
static void tick(UNUSED void *subject, uint64_t is_the_pending_one) {
    bool moved = false;

    world.tick_pending &= !is_the_pending_one;
    FOR_EACH (group, &world.groups)
        moved |= group_elect(*group);
    FOR_EACH (machine, &world.machines)
        if ((*machine)->daemon.phase != DAEMON_STOPPED && (*machine)->frozen_until <= world.now)
            moved |= world.model->advance(*machine);
    if (moved)
        world_changed();
}

void world_tick_after(Usec delay) {
    event_after(delay, tick, NULL, false);
}

void world_changed(void) {
    FOR_EACH (group, &world.groups)
        group_update(*group);
    if (!world.tick_pending)
        event_after(draw_between(10 * MSEC, 300 * MSEC), tick, NULL, true);
    world.changed = world.tick_pending = true;
}

void world_run_for(Usec duration) {
    Usec limit = world.now + duration;

    while (events_step(limit)) {
        world.steps++;
        if (world.changed)
            promises_check_state();
        world.changed = false;
    }
    world.now = limit;
}

/* SplitMix64. */
uint64_t draw(void) {
    uint64_t value = world.chance += 0x9e3779b97f4a7c15;

    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

uint64_t draw_between(uint64_t least, uint64_t most) {
    return least + draw() % (most - least + 1);
}

bool one_in(uint64_t cases) {
    return draw() % cases == 0;
}

void trace_line(const Machine *machine, const char *format, ...) {
    va_list args;

    printf("%4" PRIu64 ".%03" PRIu64 " %-5s ", world.now / SECOND, world.now % SECOND / MSEC,
           machine ? machine->id : "");
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
}
