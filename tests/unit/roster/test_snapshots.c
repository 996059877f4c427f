#include "unit.h"

#include "roster/roster.h"
#include "roster/snapshots.h"

TEST(a_name_gives_back_what_made_it) {
    const char *name = "eu-prod-r2-20261225T091500Z-7efad4c3-r48211.db";
    Snapshot snapshot;

    assert_true(snapshot_parse_name(name, &snapshot));
    assert_string_equal(snapshot.name, "eu-prod-r2");
    assert_string_equal(snapshot.cluster_id, "7efad4c3");
    assert_int_equal(snapshot.taken, 1798190100);
    assert_int_equal(snapshot.revision, 48211);
}

/* Whatever passes may be pruned. */
TEST(a_name_that_only_looks_like_ours_is_not) {
    static const char *const names[] = {
        "",
        "---",
        "backup.db",
        "prod-20261225T091500Z-7efad4c3-r1.db.keep",
        "prod-20261225T091500Z-7efad4c3-r01.db",
        "prod-20261225T091500Z-7efad4c3-r.db",
        "prod-20261225T091500Z-7efad4c3-r99999999999999999999999.db",
        "prod-20261225T091500Zx-7efad4c3-r1.db",
        "prod-20260231T091500Z-7efad4c3-r1.db",
        "20261225T091500Z-7efad4c3-r1.db",
    };
    Snapshot snapshot;

    for (size_t i = 0; i < ELEMENTS(names); i++)
        if (snapshot_parse_name(names[i], &snapshot))
            fail_msg("%s was taken for a snapshot", names[i]);
}

/* As `muster restore` and the commit would leave it, and as the next reader finds it. */
static Roster *next_roster(Roster *previous, const char *cluster_id) {
    auto_roster Roster *claim = roster_new("etcd", "prod", "generation", previous);
    Roster *read = NULL;

    STR_COPY(claim->supersedes, previous ? previous->cluster_id : "");
    STR_COPY(claim->cluster_id, cluster_id);
    claim->phase = FORMED;
    roster_free(previous);

    auto_free char *text = roster_format(claim, claim->revision + 1);
    assert_int_equal(roster_parse(text, strlen(text), &read, &(Error){ 0 }), 0);
    return read;
}

TEST(a_roster_remembers_the_last_seventeen_clusters_that_were_given_up) {
    auto_roster Roster *roster = NULL;

    for (unsigned number = 1; number <= 20; number++) {
        auto_free char *id = str_printf("c%u", number);
        roster = next_roster(roster, id);
    }
    for (unsigned number = 1; number <= 20; number++) {
        auto_free char *id = str_printf("c%u", number);
        assert_int_equal(roster_has_replaced(roster, id), number >= 3 && number < 20);
    }
    assert_false(roster_supersedes(roster, ""));

    /* Until a claim is committed, its predecessor's quorum may still come back; an earlier one's may not. */
    auto_roster Roster *claim = roster_new("etcd", "prod", "generation", roster);
    STR_COPY(claim->supersedes, "c20");
    assert_true(roster_supersedes(claim, "c20"));
    assert_false(roster_has_replaced(claim, "c20"));
    assert_true(roster_has_replaced(claim, "c19"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_gives_back_what_made_it),
        cmocka_unit_test(a_name_that_only_looks_like_ours_is_not),
        cmocka_unit_test(a_roster_remembers_the_last_seventeen_clusters_that_were_given_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
