/* A server's duties when the cluster changes between its look and its act. A real Nomad cannot be held at
 * those moments, so its API and the store are scripted here. */
#include "base/memory.h"
#include "engine/nomad/api.h"
#include "engine/nomad/server.h"
#include "unit.h"

#define AT(text) .endpoint = { text, 4646, 4647 }
#define MINE .id = "aaaaaaaa-1", .name = "a-aaaaaaaa.global", .has_entry = true
#define OTHER .id = "bbbbbbbb-1", .name = "b-bbbbbbbb.global", AT("10.0.0.2")
#define THIRD .id = "cccccccc-1", .name = "c-cccccccc.global", AT("10.0.0.3")
#define HERE AT("10.0.0.1")
#define LIST(Type, ...)                                                                                      \
    { (Type[]){ __VA_ARGS__ }, sizeof((Type[]){ __VA_ARGS__ }) / sizeof(Type) }
#define SERVERS(...) ((NomadServers) LIST(NomadServer, __VA_ARGS__))
#define OWN_ENTRY                                                                                            \
    { .node = "a", .member_id = "aaaaaaaa-1", HERE, .state = VOTER_MEMBER }
#define OTHERS_ENTRY(how)                                                                                    \
    { .node = "b", .member_id = "bbbbbbbb-1", AT("10.0.0.2"), .state = VOTER_##how }
#define ROSTER(text, ...)                                                                                    \
    (&(Roster){ .formed = true, .version = (char[]){ text }, .voters = LIST(Voter, __VA_ARGS__) })

/* What is true when the server acts, and what it has done. */
static struct Scene {
    NomadServers raft, pool, running, running_after_stop;
    const Roster *stored, *stored_after_stop;
    Usec now;
    unsigned deleted, forced_out, stopped, made_lone;
} scene;

static Nomad self;
static Error err;

static int append(const NomadServers *servers, NomadServers *out) {
    FOR_EACH (server, servers)
        *APPEND(out) = *server;
    return 0;
}

#define SCRIPTED(name, ...)                                                                                  \
    int __wrap_##name(__VA_ARGS__);                                                                          \
    int __wrap_##name(__VA_ARGS__)

SCRIPTED(nomad_get_status, UNUSED Nomad *nomad, const Endpoint *agent, NomadStatus *ret, Error *why) {
    FOR_EACH (server, &scene.running)
        if (endpoint_equal(&server->endpoint, agent)) {
            *ret = (NomadStatus){ .has_leader = true, .knows_its_vote = server->votes };
            STR_COPY(ret->id, server->id);
            return 0;
        }
    return error_set(why, -ECONNREFUSED, "refused");
}

SCRIPTED(nomad_get_raft, UNUSED Nomad *nomad, UNUSED const Endpoint *agent, NomadServers *out,
         UNUSED Error *why) {
    return append(&scene.raft, out);
}

SCRIPTED(nomad_get_pool, UNUSED Nomad *nomad, UNUSED const Endpoint *agent, NomadServers *out,
         UNUSED Error *why) {
    return append(&scene.pool, out);
}

SCRIPTED(nomad_delete_peer, UNUSED Nomad *nomad, UNUSED const Endpoint *agent, UNUSED const char *id,
         UNUSED Error *why) {
    scene.deleted++;
    return 0;
}

SCRIPTED(nomad_force_leave, UNUSED Nomad *nomad, UNUSED const Endpoint *agent,
         UNUSED const NomadServer *gossiper, UNUSED Error *why) {
    scene.forced_out++;
    return 0;
}

SCRIPTED(runner_stop, UNUSED Runner *runner, UNUSED Error *why) {
    scene.stored = scene.stored_after_stop;
    scene.running = scene.running_after_stop;
    scene.stopped++;
    return 0;
}

SCRIPTED(nomad_write_lone_peer, UNUSED const Nomad *nomad, UNUSED Error *why) {
    scene.made_lone++;
    return 0;
}

SCRIPTED(roster_read, UNUSED Store *store, Roster **ret, Error *why) {
    if (!scene.stored)
        return error_set(why, -ETIMEDOUT, "the store is down");
    *ret = roster_new("nomad", "prod", "1", NULL);
    (*ret)->version = str_dup(scene.stored->version);
    FOR_EACH (voter, &scene.stored->voters)
        *APPEND(&(*ret)->voters) = *voter;
    return STORE_FOUND;
}

static Usec read_clock(UNUSED Clock *clock) {
    return scene.now;
}

/* `seen` is Raft's list at the look. */
static void begin(NomadServers seen, struct Scene truth) {
    static Host host = { .clock.now = read_clock };

    scene = truth;
    self = (Nomad){ .base = { .node_id = "a", .self = { "10.0.0.1", 4646, 4647 }, .host = &host },
                    .server = true,
                    .observed = true,
                    .data = { .present = true, .member_id = "aaaaaaaa-1" },
                    .raft = seen };
    FOR_EACH (server, &seen)
        self.view.voters += server->votes;
}

#define BEGIN(seen, ...) begin(seen, (struct Scene){ __VA_ARGS__ })
#define MOVED_VOTER                                                                                          \
    { MINE, AT("10.0.0.9"), .votes = true }
#define VOTER                                                                                                \
    { MINE, HERE, .votes = true }

TEST(a_lone_server_is_readdressed_only_if_no_other_can_vote) {
    const Roster *roster = ROSTER("1", OWN_ENTRY, OTHERS_ENTRY(JOINING));
    NomadServers alone = SERVERS(MOVED_VOTER),
                 with_joiner = SERVERS(MOVED_VOTER, { OTHER, .has_entry = true });
    const Roster *later = ROSTER("2", OWN_ENTRY, OTHERS_ENTRY(MEMBER));
    struct {
        NomadServers seen;
        struct Scene truth;
        unsigned stopped, made_lone;
    } rows[] = {
        { with_joiner, { .raft = with_joiner, .stored = roster, .stored_after_stop = roster }, 1, 1 },
        { with_joiner, { .raft = with_joiner, .stored = roster, .running = SERVERS({ OTHER }) }, 0, 0 },
        { with_joiner, { .raft = SERVERS(MOVED_VOTER, { OTHER, .votes = true }), .stored = roster }, 0, 0 },
        { alone,
          { .raft = alone, .stored = roster, .stored_after_stop = roster, .running = SERVERS({ OTHER }) },
          1,
          1 },
        { alone, { .raft = with_joiner, .stored = roster }, 0, 0 },
        { alone, { .raft = alone, .stored = later }, 0, 0 },
        { alone, { .raft = alone, .stored = NULL }, 0, 0 },
        { alone, { .raft = alone, .stored = roster, .stored_after_stop = later }, 1, 0 },
        { alone, { .raft = alone, .stored = roster, .stored_after_stop = NULL }, 1, 0 },
        { alone,
          { .raft = alone,
            .stored = roster,
            .stored_after_stop = roster,
            .running_after_stop = SERVERS({ OTHER, .votes = true }) },
          1,
          0 },
    };

    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        begin(rows[i].seen, rows[i].truth);
        bool changed = nomad_tend_server(&self, roster, &err) > 0;
        if (scene.stopped != rows[i].stopped || scene.made_lone != rows[i].made_lone ||
            changed != rows[i].made_lone)
            fail_msg("row %zu", i);
    }
}

TEST(a_removed_server_is_stopped_and_then_taken_out_unless_it_votes_again) {
    const Roster *roster = ROSTER("1", OTHERS_ENTRY(MEMBER));
    NomadServers other = SERVERS({ OTHER, .votes = true });

    BEGIN(other, .raft = other, .running_after_stop = other);
    assert_int_equal(nomad_stop_removed(&self.base, roster, &err), 0);
    assert_true(scene.stopped == 1 && scene.deleted == 0);

    BEGIN(other, .raft = SERVERS({ MINE, HERE }, { OTHER, .votes = true }), .running_after_stop = other);
    assert_int_equal(nomad_stop_removed(&self.base, roster, &err), 0);
    assert_int_equal(scene.deleted, 1);

    BEGIN(other, .raft = SERVERS(VOTER, { OTHER, .votes = true }), .running_after_stop = other);
    assert_int_equal(nomad_stop_removed(&self.base, roster, &err), -EAGAIN);
    assert_int_equal(scene.deleted, 0);

    BEGIN(other, .raft = other, .running = other);
    assert_int_equal(nomad_stop_removed(&self.base, roster, &err), -ECONNREFUSED);
}

TEST(a_dead_server_is_forced_out_only_while_raft_still_leaves_it_out) {
    const Roster *roster = ROSTER("1", OWN_ENTRY);
    NomadServers pool = SERVERS({ OTHER, .gossip = GOSSIP_DOWN });

    BEGIN(SERVERS(VOTER), .raft = SERVERS(VOTER), .pool = pool);
    assert_int_equal(nomad_tend_server(&self, roster, &err), 0);
    assert_int_equal(scene.forced_out, 1);

    BEGIN(SERVERS(VOTER), .raft = SERVERS(VOTER, { OTHER, .votes = true }), .pool = pool);
    assert_int_equal(nomad_tend_server(&self, roster, &err), 0);
    assert_int_equal(scene.forced_out + scene.deleted, 0);
}

TEST(a_non_voter_is_expelled_only_while_it_has_neither_entry_nor_vote) {
    const Roster *roster = ROSTER("1", OWN_ENTRY);
    NomadServers seen = SERVERS(VOTER, { OTHER }), pool = SERVERS({ OTHER, .gossip = GOSSIP_DOWN });

    BEGIN(seen, .raft = seen, .pool = pool, .stored = roster);
    assert_int_equal(nomad_tend_server(&self, roster, &err), 0);
    assert_int_equal(scene.deleted, 1);

    BEGIN(seen, .raft = seen, .pool = pool, .stored = ROSTER("2", OWN_ENTRY, OTHERS_ENTRY(JOINING)));
    assert_int_equal(nomad_tend_server(&self, roster, &err), 0);
    assert_int_equal(scene.forced_out + scene.deleted, 0);

    BEGIN(seen, .raft = SERVERS(VOTER, { OTHER, .votes = true }), .pool = pool, .stored = roster);
    assert_int_equal(nomad_tend_server(&self, roster, &err), 0);
    assert_int_equal(scene.forced_out + scene.deleted, 0);
}

TEST(a_removal_that_another_node_has_finished_is_not_made_again) {
    const Roster *roster = ROSTER("1", OWN_ENTRY, OTHERS_ENTRY(REMOVING));
    NomadServers raft = SERVERS(VOTER, { OTHER, .votes = true });

    BEGIN(raft, .raft = raft, .running = SERVERS(VOTER), .stored = roster);
    assert_int_equal(nomad_remove(&self.base, roster, &roster->voters.items[1], &err), 0);
    assert_int_equal(scene.deleted, 1);

    BEGIN(raft, .raft = raft, .running = raft, .stored = ROSTER("3", OWN_ENTRY, OTHERS_ENTRY(MEMBER)));
    assert_int_equal(nomad_remove(&self.base, roster, &roster->voters.items[1], &err), -EAGAIN);
    assert_int_equal(scene.deleted, 0);
}

TEST(a_voter_leaves_only_while_the_others_keep_quorum) {
    const Roster *roster = ROSTER("1", OWN_ENTRY, OTHERS_ENTRY(MEMBER));
    NomadServers raft = SERVERS(VOTER, { OTHER, .votes = true }, { THIRD, .votes = true });

    BEGIN(raft, .raft = raft, .running = raft);
    assert_int_equal(nomad_leave_as_server(&self, roster, &err), 0);
    assert_int_equal(scene.deleted, 1);

    BEGIN(raft, .raft = raft, .running = SERVERS(VOTER, { OTHER }));
    assert_int_equal(nomad_leave_as_server(&self, roster, &err), -EAGAIN);
    assert_int_equal(scene.deleted, 0);
}

static bool wants_roster_at(Usec now) {
    scene.now = now;
    self.view = (EngineView){ 0 };
    assert_int_equal(nomad_observe_server(&self, NULL, &err), STANDING_MEMBER);
    nomad_servers_clear(&self.raft);
    return self.view.wants_roster;
}

TEST(only_a_server_whose_volume_has_moved_checks_its_entry_when_idle) {
    BEGIN((NomadServers){ 0 }, .raft = SERVERS(VOTER), .running = SERVERS(VOTER));
    assert_false(wants_roster_at(HOUR));

    self.base.node_id = "its-next-vm";
    assert_true(wants_roster_at(HOUR));
    assert_false(wants_roster_at(HOUR + 5 * SECOND));
    assert_true(wants_roster_at(HOUR + MINUTE));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_server_is_readdressed_only_if_no_other_can_vote),
        cmocka_unit_test(a_removed_server_is_stopped_and_then_taken_out_unless_it_votes_again),
        cmocka_unit_test(a_dead_server_is_forced_out_only_while_raft_still_leaves_it_out),
        cmocka_unit_test(a_non_voter_is_expelled_only_while_it_has_neither_entry_nor_vote),
        cmocka_unit_test(a_removal_that_another_node_has_finished_is_not_made_again),
        cmocka_unit_test(a_voter_leaves_only_while_the_others_keep_quorum),
        cmocka_unit_test(only_a_server_whose_volume_has_moved_checks_its_entry_when_idle),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
