#include "engine/probes.h"

#include <sys/mman.h>

#include "io/child.h"

enum {
    AT_ONCE = 16
};

typedef struct Probe {
    Engine *engine;
    const Endpoint *peer;
    PeerView view;
} Probe;

static int probe_one(void *argument, UNUSED uint64_t *ret_value, UNUSED Error *err) {
    Probe *probe = argument;

    probe->engine->ops->membership->probe(probe->engine, probe->peer, &probe->view);
    return 0;
}

/* In child processes, since not every engine's probe is an HTTP request. Without one it is done on the spot. */
static void probe_some(Engine *engine, const Endpoint *peers, size_t count, PeerView *views) {
    size_t size = count * sizeof(Probe);
    Probe *shared = count > 1 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    Child children[AT_ONCE] = { 0 };
    Error err;

    for (size_t i = 0; shared != MAP_FAILED && i < count; i++) {
        shared[i] = (Probe){ engine, &peers[i] };
        (void) child_start(&children[i], probe_one, &shared[i], MINUTE, &err);
    }
    for (size_t i = 0; i < count; i++) {
        views[i] = (PeerView){ .answer = PEER_UNCLEAR };
        if (!child_is_started(&children[i]))
            engine->ops->membership->probe(engine, &peers[i], &views[i]);
        else if (child_finish(&children[i], NULL, NULL, &err) >= 0)
            views[i] = shared[i].view;
        else
            STR_FORMAT(views[i].detail, "%.200s could not be asked: %.200s", peers[i].address, err.text);
    }
    if (shared != MAP_FAILED)
        (void) munmap(shared, size);
}

void engine_probe_all(Engine *engine, const Endpoint *peers, size_t count, PeerView *views) {
    for (size_t done = 0; done < count; done += AT_ONCE)
        probe_some(engine, peers + done, MIN(count - done, AT_ONCE), views + done);
}
