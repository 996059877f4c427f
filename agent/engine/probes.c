#include "engine/probes.h"

#include <sys/mman.h>

#include "io/child.h"

typedef struct Probe {
    Engine *engine;
    Sighting peer;
} Probe;

static int probe_one(void *argument, UNUSED uint64_t *ret_value, UNUSED Error *err) {
    Probe *probe = argument;

    probe->engine->ops->membership->probe(probe->engine, &probe->peer.endpoint, &probe->peer.view);
    return 0;
}

/* In child processes, since not every engine's probe is an HTTP request. Without one it is done on the spot.
 */
static void probe_some(Engine *engine, Sighting *peers, size_t count) {
    size_t size = count * sizeof(Probe);
    Probe *shared =
        count > 1 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    Child children[PROBES_AT_ONCE] = { 0 };
    Error err;

    for (size_t i = 0; shared != MAP_FAILED && i < count; i++) {
        shared[i] = (Probe){ engine, { peers[i].endpoint } };
        (void) child_start(&children[i], probe_one, &shared[i], MINUTE, &err);
    }
    for (size_t i = 0; i < count; i++) {
        PeerView *view = &peers[i].view;
        *view = (PeerView){ .answer = PEER_UNCLEAR };
        if (shared == MAP_FAILED || !child_is_started(&children[i]))
            engine->ops->membership->probe(engine, &peers[i].endpoint, view);
        else if (child_finish(&children[i], NULL, NULL, &err) >= 0)
            *view = shared[i].peer.view;
        else
            STR_FORMAT(view->detail, "%.200s could not be asked: %.200s", peers[i].endpoint.address,
                       err.text);
    }
    if (shared != MAP_FAILED)
        (void) munmap(shared, size);
}

void engine_probe_all(Engine *engine, Sighting *peers, size_t count) {
    for (size_t done = 0; done < count; done += PROBES_AT_ONCE)
        probe_some(engine, peers + done, MIN(count - done, PROBES_AT_ONCE));
}
