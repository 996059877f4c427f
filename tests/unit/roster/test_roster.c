#include "unit.h"

#include "engine/etcd/wal.h"
#include "roster/roster.h"

#define HEAD "{\"format\":1,\"revision\":7,\"type\":\"etcd\",\"name\":\"prod\",\"generation\":\"abc\","
#define FORMED HEAD "\"state\":\"formed\",\"cluster_id\":\"c1\","
#define VOTER "\"node\":\"a\",\"address\":\"10.0.0.1\",\"client_port\":1,\"peer_port\":2,\"state\":\"member\""

TEST(unknown_fields_survive_a_rewrite) {
    const char *text = FORMED "\"later\":[1],\"voters\":[{" VOTER ",\"zone\":\"b\"}]}";
    auto_roster Roster *roster = NULL;
    auto_roster Roster *next = NULL;
    Error err;

    assert_int_equal(roster_parse(text, strlen(text), &roster, &err), 0);
    roster->voters.items[0].state = VOTER_LEAVING;
    auto_free char *written = roster_format(roster, roster->revision + 1);
    assert_int_equal(roster_parse(written, strlen(written), &next, &err), 0);

    assert_int_equal(next->revision, 8);
    assert_int_equal(next->voters.items[0].state, VOTER_LEAVING);
    assert_int_equal(json_count(json_get_array(next->as_read, "later")), 1);
    assert_string_equal(json_get_string(next->voters.items[0].as_read, "zone"), "b");
}

TEST(a_node_that_takes_an_entry_over_does_not_inherit_its_taking_turns) {
    const char *own =
        FORMED "\"voters\":[{" VOTER ",\"takes_turns\":\"a\",\"turn\":\"of a later version\"}]}";
    const char *inherited = FORMED "\"voters\":[{" VOTER ",\"takes_turns\":\"b\"}]}";
    auto_roster Roster *roster = NULL;
    auto_roster Roster *rebound = NULL;
    Error err;

    assert_int_equal(roster_parse(own, strlen(own), &roster, &err), 0);
    assert_int_equal(roster_check_turns(roster, &err), 0);
    assert_non_null(roster_find_turn(roster));
    assert_int_equal(roster_parse(inherited, strlen(inherited), &rebound, &err), 0);
    assert_int_equal(roster_check_turns(rebound, &err), -ENOTSUP);
    assert_null(roster_find_turn(rebound));
}

TEST(a_damaged_roster_is_an_error_and_never_absent) {
    const char *const damaged[] = {
        "",
        "<html>",
        "null",
        "{}",
        FORMED "\"voters\":{}}",
        FORMED "\"voters\":[null]}",
        FORMED "\"voters\":[{" VOTER "},{" VOTER "}]}",
        FORMED "\"voters\":[{" VOTER ",\"address\":\"a/b?c\"}]}",
        FORMED "\"voters\":[{" VOTER ",\"state\":\"odd\"}]}",
        FORMED "\"generation\":\"../x\",\"voters\":[]}",
        HEAD "\"state\":\"formed\",\"voters\":[]}",
        HEAD "\"state\":\"claimed\",\"voters\":[]}",
    };

    for (size_t i = 0; i < ELEMENTS(damaged); i++) {
        Roster *roster = NULL;
        Error err;
        assert_true(roster_parse(damaged[i], strlen(damaged[i]), &roster, &err) < 0);
        assert_true(err.permanent);
    }
}

TEST(a_log_gives_its_ids_and_a_cut_one_gives_none) {
    /* A checksum record with padding, then metadata for member 0x81 of cluster 0x2a. */
    const uint8_t head[] = { 4, 0, 0, 0, 0, 0, 0, 0x84, 8,  4, 16, 0, 0, 0,    0, 0,  11,  0,
                             0, 0, 0, 0, 0, 0, 8, 1,    16, 9, 26, 5, 8, 0x81, 1, 16, 0x2a };
    EngineData data = { 0 };

    for (size_t size = 0; size < sizeof(head); size++)
        assert_false(wal_parse_identity(head, size, &data));
    assert_true(wal_parse_identity(head, sizeof(head), &data));
    assert_string_equal(data.member_id, "81");
    assert_string_equal(data.cluster_id, "2a");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_fields_survive_a_rewrite),
        cmocka_unit_test(a_node_that_takes_an_entry_over_does_not_inherit_its_taking_turns),
        cmocka_unit_test(a_damaged_roster_is_an_error_and_never_absent),
        cmocka_unit_test(a_log_gives_its_ids_and_a_cut_one_gives_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
