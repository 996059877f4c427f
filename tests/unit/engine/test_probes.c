#include <sys/mman.h>

#include "base/clock.h"
#include "engine/probes.h"
#include "unit.h"

static _Atomic size_t *arrived;

/* The first to arrive answer only once all of them are being asked. The last peer's probe crashes. */
static void probe(UNUSED Engine *engine, const Endpoint *peer, PeerView *ret) {
    if (peer->peer_port == PROBES_AT_ONCE + 1)
        _exit(1);
    (*arrived)++;
    for (Usec limit = clock_now() + 30 * SECOND; *arrived < PROBES_AT_ONCE && clock_now() < limit;)
        clock_sleep(MSEC);
    ret->answer = *arrived < PROBES_AT_ONCE ? PEER_SILENT : PEER_NO_CLUSTER;
    STR_COPY(ret->detail, peer->address);
}

TEST(peers_are_asked_side_by_side_and_a_probe_that_dies_proves_nothing) {
    Engine engine = { .ops = &(EngineOps){ .membership = &(MembershipOps){ .probe = probe } } };
    Sighting peers[PROBES_AT_ONCE + 2] = { 0 };

    arrived = mmap(NULL, sizeof(*arrived), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < ELEMENTS(peers); i++) {
        STR_FORMAT(peers[i].endpoint.address, "peer%zu", i);
        peers[i].endpoint.peer_port = i;
    }
    engine_probe_all(&engine, peers, ELEMENTS(peers));
    for (size_t i = 0; i <= PROBES_AT_ONCE; i++) {
        assert_int_equal(peers[i].view.answer, PEER_NO_CLUSTER);
        assert_string_equal(peers[i].view.detail, peers[i].endpoint.address);
    }
    assert_int_equal(peers[PROBES_AT_ONCE + 1].view.answer, PEER_UNCLEAR);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peers_are_asked_side_by_side_and_a_probe_that_dies_proves_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
