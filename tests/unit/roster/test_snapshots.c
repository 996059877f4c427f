#include "unit.h"

#include "base/memory.h"
#include "maintenance/restore_decide.h"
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

enum {
    AN_HOUR = 3600,
    A_DAY = 24 * AN_HOUR,
    START = 20000 * A_DAY
};

static Snapshot *add(Snapshots *snapshots, const char *cluster_id, time_t taken) {
    Snapshot *snapshot = APPEND(snapshots);

    *snapshot = (Snapshot){ .name = "prod", .taken = taken };
    STR_COPY(snapshot->cluster_id, cluster_id);
    return snapshot;
}

/* Saves one every `period` for a month, and prunes after each. */
static void run_for_a_month(Snapshots *kept, time_t period, uint64_t keep) {
    add(kept, "earlier", START - 1);
    for (time_t now = START; now < START + 30 * A_DAY; now += period) {
        auto_snapshots Snapshots surplus = { 0 };
        Snapshot saved = *add(kept, "a", now);
        size_t count = 0;

        snapshots_find_surplus(kept, &saved, keep, &surplus);
        FOR_EACH (snapshot, kept) {
            bool goes = false;
            FOR_EACH (other, &surplus)
                goes |= other->taken == snapshot->taken;
            if (!goes)
                kept->items[count++] = *snapshot;
        }
        kept->count = count;
    }
    assert_string_equal(kept->items[0].cluster_id, "earlier");
}

TEST(thinning_leaves_a_day_of_hourly_ones_and_two_weeks_of_daily_ones) {
    static const time_t periods[] = { AN_HOUR, 600 };

    for (size_t i = 0; i < ELEMENTS(periods); i++) {
        auto_snapshots Snapshots kept = { 0 };
        run_for_a_month(&kept, periods[i], 0);

        time_t now = kept.items[kept.count - 1].taken;
        assert_int_equal(now - kept.items[1].taken, 13 * A_DAY);
        assert_int_equal(kept.count, 1 + 13 + (periods[i] == AN_HOUR ? 24 : 24 + 20));
        for (size_t k = 2; k < kept.count; k++)
            assert_true(kept.items[k].taken - kept.items[k - 1].taken <=
                        (now - kept.items[k].taken < A_DAY ? AN_HOUR : A_DAY));
    }
}

TEST(rare_ones_are_not_thinned_away_and_a_count_is_exact) {
    auto_snapshots Snapshots rare = { 0 };
    auto_snapshots Snapshots counted = { 0 };

    run_for_a_month(&rare, (time_t) 2 * A_DAY, 0);
    assert_int_equal(rare.count, 1 + 15);
    run_for_a_month(&counted, AN_HOUR, 5);
    assert_int_equal(counted.count, 1 + 5);
}

TEST(latest_is_of_the_one_cluster_that_was_not_replaced) {
    auto_snapshots Snapshots all = { 0 };
    auto_strlist StrList replaced = { 0 };
    const Snapshot *latest = NULL;
    Error err;

    add(&all, "a", START);
    add(&all, "b", START + 1);
    assert_int_equal(snapshots_choose_latest(&all, &replaced, "s3://x", START, &latest, &err), -ENOTUNIQ);
    strlist_add(&replaced, "a");
    assert_int_equal(snapshots_choose_latest(&all, &replaced, "s3://x", START, &latest, &err), 0);
    assert_string_equal(latest->cluster_id, "b");

    /* The replaced one has gone on. */
    add(&all, "a", START + 2);
    assert_int_equal(snapshots_choose_latest(&all, &replaced, "s3://x", START, &latest, &err), -ENOTUNIQ);
}

TEST(a_restore_goes_on_from_whatever_is_furthest_on) {
    static const struct {
        RestoreFacts facts;
        RestoreMove move;
    } cases[] = {
        { { WISH_BEST }, RESTORE_FROM_LATEST },
        { { WISH_OWN_DATA }, RESTORE_REFUSE },
        { { WISH_BEST, .under_way = true }, RESTORE_LET_RUN },
        { { WISH_NAMED, .under_way = true, .has_data = true }, RESTORE_FROM_NAMED },
        { { WISH_BEST, .has_data = true }, RESTORE_COPY_DATA },
        { { WISH_BEST, false, true, true, 5, 5 }, RESTORE_FROM_DATA },
        { { WISH_BEST, false, true, true, 5, 6 }, RESTORE_FROM_NEWER_SNAPSHOT },
        { { WISH_OWN_DATA, false, true, true, 5, 6 }, RESTORE_FROM_DATA },
    };
    Survivor survivors[] = { { "silent" }, { "ahead", 7 } };
    RestoreFacts facts = { .survivors = &(Survivors){ survivors, 2 } };
    Error why;

    for (size_t i = 0; i < ELEMENTS(cases); i++)
        assert_int_equal(restore_decide(&cases[i].facts, &why), cases[i].move);
    assert_int_equal(restore_weigh_survivors(&facts, 7, &why), SURVIVOR_PREFERRED);
    facts.has_data = true;
    assert_int_equal(restore_weigh_survivors(&facts, 7, &why), SURVIVOR_PASSED_OVER);
    assert_int_equal(restore_weigh_survivors(&facts, 6, &why), SURVIVOR_PREFERRED);
    assert_non_null(strstr(why.text, "node ahead"));
    facts.survivors = &(Survivors){ survivors + 1, 1 };
    assert_int_equal(restore_weigh_survivors(&facts, 7, &why), SURVIVORS_BEHIND);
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
        cmocka_unit_test(thinning_leaves_a_day_of_hourly_ones_and_two_weeks_of_daily_ones),
        cmocka_unit_test(rare_ones_are_not_thinned_away_and_a_count_is_exact),
        cmocka_unit_test(latest_is_of_the_one_cluster_that_was_not_replaced),
        cmocka_unit_test(a_restore_goes_on_from_whatever_is_furthest_on),
        cmocka_unit_test(a_roster_remembers_the_last_seventeen_clusters_that_were_given_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
