#include "unit.h"

#include "base/memory.h"
#include "cluster/storeless/entries.h"

#define AT(last)                                                                                             \
    { "10.0.0." #last, 2379, 2380 }
#define MEMBER(member_id, name, last, its_role, its_health)                                                  \
    {                                                                                                        \
        .id = "" member_id, .node = "" name, .endpoint = AT(last), .role = (its_role),                       \
        .health = (its_health), .wants_vote = true                                                           \
    }

static const Endpoint self = AT(1);
static Sighting listed[] = { { .endpoint = AT(2) }, { .endpoint = AT(3) } };
static const Sightings peers = { listed, ELEMENTS(listed) };

static void assert_entries(const Roster *roster, const char *expected) {
    auto_buffer Buffer text = { 0 };

    FOR_EACH (voter, &roster->voters)
        buffer_printf(&text, "%s%s=%s:%s", text.size ? " " : "", voter->node, voter->member_id,
                      voter_state_name(voter->state));
    assert_string_equal(buffer_text(&text), expected);

    auto_free char *stored = roster_format(roster, roster->revision + 1);
    auto_roster Roster *again = NULL;
    assert_int_equal(roster_parse(stored, strlen(stored), &again, &(Error){ 0 }), 0);
}

static Roster *formed(void) {
    Roster *roster = roster_new("swarm", "prod", "g", NULL);

    roster->phase = FORMED;
    STR_COPY(roster->cluster_id, "c");
    return roster;
}

/* As node a, which holds the data of member `own`. */
#define SEE(roster, own, ...)                                                                                \
    entries_from_members(roster,                                                                             \
                         &(Members){ (Member[]){ __VA_ARGS__ }, ELEMENTS(((Member[]){ __VA_ARGS__ })) },     \
                         &(Viewpoint){ "a", own, &self, &peers })

TEST(only_a_worker_that_asks_and_is_listed_is_to_be_promoted) {
    auto_roster Roster *roster = formed();
    Member content = MEMBER("m3", "c", 3, ROLE_WORKER, MEMBER_UP);

    content.wants_vote = false;
    SEE(roster, "m1", MEMBER("m1", "a", 1, ROLE_VOTER, MEMBER_UP),
        MEMBER("m2", "b", 2, ROLE_WORKER, MEMBER_UP), content, MEMBER("m9", "z", 9, ROLE_WORKER, MEMBER_UP));
    assert_entries(roster, "b=m2:joining");
}

TEST(a_voter_that_has_stepped_down_is_not_promoted_again) {
    auto_roster Roster *roster = formed();

    SEE(roster, "m1", MEMBER("m2", "b", 2, ROLE_VOTER, MEMBER_UP));
    SEE(roster, "m1", MEMBER("m2", "b", 2, ROLE_WORKER, MEMBER_UP));
    assert_entries(roster, "b=m2:member");
}

TEST(a_voter_is_marked_only_while_it_is_down_and_its_node_is_back_without_it) {
    const struct {
        Member old, new;
        const char *expected;
    } rows[] = {
        { MEMBER("m2", "b", 2, ROLE_VOTER, MEMBER_DOWN), MEMBER("n2", "b", 2, ROLE_WORKER, MEMBER_UP),
          "b=m2:removing n2=n2:joining" },
        { MEMBER("m2", "b", 2, ROLE_VOTER, MEMBER_UP), MEMBER("n2", "b", 3, ROLE_WORKER, MEMBER_UP),
          "b=m2:member n2=n2:joining" },
        { MEMBER("m2", "b", 2, ROLE_VOTER, MEMBER_DOWN), MEMBER("n2", "b", 2, ROLE_WORKER, MEMBER_DOWN),
          "b=m2:member n2=n2:joining" },
        { MEMBER("m2", "b", 2, ROLE_VOTER, MEMBER_DOWN), MEMBER("n2", "b", 9, ROLE_WORKER, MEMBER_UP),
          "b=m2:member" },
        { MEMBER("m2", "b", 2, ROLE_VOTER, MEMBER_DOWN), MEMBER("n2", "c", 2, ROLE_WORKER, MEMBER_UP),
          "b=m2:member c=n2:joining" },
    };

    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        auto_roster Roster *roster = formed();
        SEE(roster, "m1", rows[i].old, rows[i].new);
        assert_entries(roster, rows[i].expected);
    }
}

TEST(a_mark_lasts_until_the_member_is_gone_or_back) {
    auto_roster Roster *roster = formed();

    SEE(roster, "m1", MEMBER("m2", "b", 2, ROLE_VOTER, MEMBER_DOWN),
        MEMBER("m3", "c", 3, ROLE_VOTER, MEMBER_DOWN));
    FOR_EACH (voter, &roster->voters)
        voter->state = VOTER_REMOVING;
    SEE(roster, "m1", MEMBER("m2", "b", 2, ROLE_WORKER, MEMBER_DOWN),
        MEMBER("m3", "c", 3, ROLE_VOTER, MEMBER_UP));
    assert_entries(roster, "b=m2:removing c=m3:member");
    SEE(roster, "m1", MEMBER("m3", "c", 3, ROLE_VOTER, MEMBER_UP));
    assert_entries(roster, "c=m3:member");
}

TEST(a_node_finds_its_earlier_member_but_is_never_given_data_that_it_has_not_adopted) {
    auto_roster Roster *rebuilt = formed();
    auto_roster Roster *unadopted = formed();

    SEE(rebuilt, "", MEMBER("m1", "a", 1, ROLE_VOTER, MEMBER_DOWN));
    assert_entries(rebuilt, "a=m1:member");
    SEE(unadopted, "m1", MEMBER("m1", "a", 1, ROLE_VOTER, MEMBER_UP));
    assert_entries(unadopted, "");
}

TEST(members_with_odd_or_equal_names_go_by_their_ids) {
    auto_roster Roster *roster = formed();

    SEE(roster, "m1", MEMBER("m2", "default", 2, ROLE_VOTER, MEMBER_UP),
        MEMBER("m3", "default", 3, ROLE_VOTER, MEMBER_UP), MEMBER("m4", "../x y", 4, ROLE_VOTER, MEMBER_UP),
        MEMBER("m5", "", 5, ROLE_LEARNER, MEMBER_DOWN));
    assert_entries(roster, "default=m2:member m3=m3:member m4=m4:member m5=m5:joining");
}

TEST(only_peers_that_may_be_members_become_contacts) {
    auto_roster Roster *roster = formed();
    Sighting seen[] = {
        { AT(2), { PEER_IN_CLUSTER, "m2", "c" } },
        { AT(3), { PEER_IN_CLUSTER, "x3", "other" } },
        { AT(4), { PEER_UNCLEAR } },
        { AT(5), { PEER_SILENT } },
        { AT(6), { PEER_NO_CLUSTER } },
    };
    const Viewpoint from = { "a", "", &self, &(Sightings){ seen, ELEMENTS(seen) } };

    entries_from_sightings(roster, &from);
    assert_entries(roster, "m2=m2:member peer-3=peer-3:member");
    seen[0].view.answer = PEER_NO_CLUSTER;
    entries_from_sightings(roster, &from);
    assert_entries(roster, "peer-3=peer-3:member");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_worker_that_asks_and_is_listed_is_to_be_promoted),
        cmocka_unit_test(a_voter_that_has_stepped_down_is_not_promoted_again),
        cmocka_unit_test(a_voter_is_marked_only_while_it_is_down_and_its_node_is_back_without_it),
        cmocka_unit_test(a_mark_lasts_until_the_member_is_gone_or_back),
        cmocka_unit_test(a_node_finds_its_earlier_member_but_is_never_given_data_that_it_has_not_adopted),
        cmocka_unit_test(members_with_odd_or_equal_names_go_by_their_ids),
        cmocka_unit_test(only_peers_that_may_be_members_become_contacts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
