#include "unit.h"

#include "cluster/decide.h"

#pragma GCC diagnostic ignored "-Woverride-init"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Woverride-init-side-effects"
#endif

/* Situations to vary: a later designator overrides an earlier one. */
#define NODE                                                                                                 \
    .voter = true, .may_found = true, .reap_after = MINUTE, .prune_after = MINUTE, .engine = "etcd",         \
    .name = "prod", .data_directory = "/data", .store = "s3://b", .data_cluster_id = "c1",                   \
    .roster_cluster_id = "c2", .claimant = "b", .stamp_node = "b", .data_detail = "", .roster_detail = "",   \
    .engine_detail = "", .asked_detail = ""
#define BLANK NODE, .data = DATA_NONE
#define FOUNDER BLANK, .roster = ROSTER_CLAIMED_BY_ME, .prepared = true
#define JOINER BLANK, .roster = ROSTER_FORMED, .prepared = true, OTHERS({ UP })
#define ENROLLED JOINER, .entry = ENTRY_JOINING, .entry_address_matches = true
#define LEARNER                                                                                              \
    ENROLLED, .data = DATA_OWN, .same_cluster = true, .entry_has_id = true, .entry_id_matches = true,        \
              .running = true
#define MEMBER                                                                                               \
    LEARNER, .sealed = true, .entry = ENTRY_MEMBER, .standing = STANDING_MEMBER, .voters = 3,                \
             .surveyed = true, .quorum = true, .listed = true, .votes = true, OTHERS({ UP }, { UP })
#define WIPED ENROLLED, .entry = ENTRY_MEMBER, .entry_has_id = true
#define MOVED JOINER, .data = DATA_MOVED, .sealed = true, .same_cluster = true, .may_rebind = true
#define LEAVER MEMBER, .leave_reason = "of a notice"
#define CUT_OFF MEMBER, .standing = STANDING_UNKNOWN, .quorum = false
#define ASKED(answer) .holder_asked = true, .holder = (answer)

#define UP .node = "b", .member_id = "1", .entry = ENTRY_MEMBER, .presence = PRESENCE_UP, .votes = true
#define DOWN UP, .presence = PRESENCE_DOWN, .down_for = HOUR
#define GONE DOWN, .gone = true
#define DEAD_WORKER GONE, .entry = ENTRY_NONE, .votes = false, .is_worker = true
#define OTHERS(...)                                                                                          \
    .others.items = (OtherNode[]){ __VA_ARGS__ },                                                            \
    .others.count = sizeof((OtherNode[]){ __VA_ARGS__ }) / sizeof(OtherNode)

#define EXPECT(wanted, ...)                                                                                  \
    assert_int_equal(cluster_decide(&(ClusterFacts){ __VA_ARGS__ }).action, ACTION_##wanted)

TEST(what_cannot_be_told_is_waited_for) {
    EXPECT(WAIT, NODE);
    EXPECT(WAIT, BLANK);
    EXPECT(WAIT, NODE, .roster = ROSTER_ABSENT, .peers_asked = true, .peers = PEER_NO_CLUSTER);
    EXPECT(WAIT, NODE, .data = DATA_COPIED, .sealed = true);
    EXPECT(WAIT, LEARNER, .roster = ROSTER_UNKNOWN);
}

TEST(only_proven_absence_permits_a_claim) {
#define ALONE BLANK, .roster = ROSTER_ABSENT, .peers_asked = true, .peers = PEER_NO_CLUSTER
    EXPECT(CLAIM, ALONE);
    EXPECT(ASK_PEERS, ALONE, .peers_asked = false);
    EXPECT(WAIT, ALONE, .peers = PEER_SILENT);
    EXPECT(WAIT, ALONE, .peers = PEER_UNCLEAR);
    EXPECT(WAIT, ALONE, .peers = PEER_IN_CLUSTER);
    EXPECT(WAIT, ALONE, .voter = false);
    EXPECT(WAIT, ALONE, .may_found = false);
    EXPECT(WAIT, ALONE, .saw_cluster = true);
}

TEST(a_founder_commits_only_a_serving_cluster) {
    EXPECT(PREPARE, FOUNDER, .prepared = false);
    EXPECT(FOUND, FOUNDER);
    EXPECT(FOUND, FOUNDER, .data = DATA_OWN, .running = true);
    EXPECT(COMMIT, FOUNDER, .data = DATA_OWN, .standing = STANDING_MEMBER);
    EXPECT(SET_ASIDE, FOUNDER, .data = DATA_OWN, .prepared = false);
    EXPECT(SET_ASIDE, FOUNDER, .data = DATA_COPIED);
}

TEST(a_claim_is_taken_over_only_once_it_has_expired) {
    EXPECT(WAIT, BLANK, .roster = ROSTER_CLAIMED_BY_OTHER);
    EXPECT(WAIT, BLANK, .roster = ROSTER_CLAIMED_BY_OTHER, .data = DATA_OWN);
    EXPECT(CLAIM, BLANK, .roster = ROSTER_CLAIMED_BY_OTHER, .claim_expired = true);
    EXPECT(WAIT, BLANK, .roster = ROSTER_CLAIMED_BY_OTHER, .claim_expired = true, .voter = false);
}

TEST(a_joiner_records_each_stage_before_the_next) {
    EXPECT(PREPARE, JOINER, .prepared = false);
    EXPECT(RECORD, JOINER);
    EXPECT(JOIN, JOINER, .voter = false);
    EXPECT(JOIN, ENROLLED);
    EXPECT(RECORD, LEARNER, .entry_has_id = false, .entry_id_matches = false);
    EXPECT(JOIN, LEARNER, .standing = STANDING_JOINING);
    EXPECT(RECORD, LEARNER, .standing = STANDING_MEMBER);
    EXPECT(SEAL, LEARNER, .standing = STANDING_MEMBER, .entry = ENTRY_MEMBER);
    EXPECT(FINISH_REMOVAL, LEARNER, .standing = STANDING_MEMBER, .entry = ENTRY_REMOVING);
}

TEST(data_is_used_set_aside_or_left_alone_by_its_stamp) {
    EXPECT(START, NODE, .data = DATA_OWN, .sealed = true);
    EXPECT(SET_ASIDE, JOINER, .data = DATA_COPIED, .sealed = true, .same_cluster = true);
    EXPECT(SET_ASIDE, JOINER, .data = DATA_OWN);
    EXPECT(REFUSE, JOINER, .data = DATA_FOREIGN);
    EXPECT(REFUSE, FOUNDER, .data = DATA_FOREIGN);
    EXPECT(RESTAMP, LEARNER, .data = DATA_FOREIGN);
    EXPECT(SET_ASIDE, MEMBER, .standing = STANDING_REMOVED);
    EXPECT(RECREATE_ROSTER, MEMBER, .roster = ROSTER_ABSENT);
    EXPECT(RECREATE_ROSTER, MEMBER, .roster = ROSTER_CLAIMED_BY_OTHER);
    EXPECT(REFUSE, MEMBER, .same_cluster = false);
    EXPECT(SET_ASIDE, MEMBER, .same_cluster = false, .superseded = true);
    EXPECT(RECREATE_ROSTER, MEMBER, .roster = ROSTER_CLAIMED_BY_ME, .superseded = true);
    EXPECT(SET_ASIDE, CUT_OFF, .roster = ROSTER_CLAIMED_BY_ME, .superseded = true);
    EXPECT(SET_ASIDE, CUT_OFF, .quorum = true, .listed = false);
}

TEST(a_volume_has_moved_only_if_its_member_runs_nowhere_else) {
    EXPECT(ASK_HOLDER, MOVED);
    EXPECT(REBIND, MOVED, ASKED(PEER_SILENT));
    EXPECT(WAIT, MOVED, ASKED(PEER_UNCLEAR));
    EXPECT(REBIND, MOVED, ASKED(PEER_SILENT), .rebound_elsewhere = true);
    EXPECT(WAIT, MOVED, ASKED(PEER_NO_CLUSTER), .rebound_elsewhere = true);
    EXPECT(SET_ASIDE, MOVED, ASKED(PEER_IN_CLUSTER));
    EXPECT(SET_ASIDE, MOVED, .may_rebind = false);
    EXPECT(REFUSE, MOVED, .same_cluster = false);
}

TEST(without_a_roster_only_a_voter_takes_moved_data_over) {
    EXPECT(RESTAMP, MOVED, .roster = ROSTER_ABSENT);
    EXPECT(WAIT, MOVED, .roster = ROSTER_ABSENT, .voter = false);
    EXPECT(WAIT, MOVED, .roster = ROSTER_CLAIMED_BY_OTHER, .voter = false);
}

TEST(data_that_goes_for_a_removal_is_marked_so) {
#define AS_REMOVED(...) cluster_decide(&(ClusterFacts){ __VA_ARGS__ }).as_removed
    assert_true(AS_REMOVED(MEMBER, .standing = STANDING_REMOVED));
    assert_true(AS_REMOVED(LEARNER, .standing = STANDING_REMOVED));
    assert_true(AS_REMOVED(CUT_OFF, .quorum = true, .listed = false));
    assert_true(AS_REMOVED(LEAVER, .entry = ENTRY_LEAVING, .listed = false));
    assert_false(AS_REMOVED(MEMBER, .same_cluster = false, .superseded = true));
    assert_false(AS_REMOVED(JOINER, .data = DATA_COPIED));
}

TEST(a_wiped_node_replaces_its_member_only_with_quorum) {
#define SURVEYED WIPED, ASKED(PEER_NO_CLUSTER), .surveyed = true, OTHERS({ UP }, { DOWN })
    EXPECT(ASK_HOLDER, WIPED);
    EXPECT(REFUSE, WIPED, ASKED(PEER_IN_CLUSTER));
    EXPECT(RETIRE, SURVEYED, .quorum = true);
    EXPECT(DECLARE_DATA_LOST, SURVEYED);
    EXPECT(WAIT, SURVEYED, .entry_data_lost = true);
    EXPECT(REFUSE, SURVEYED, .entry_data_lost = true, OTHERS({ UP }, { GONE }));
    EXPECT(REFUSE, WIPED, .others.count = 0);
}

TEST(a_joiner_at_a_new_address_keeps_a_member_that_may_vote) {
#define READDRESSED LEARNER, .entry_address_matches = false, ASKED(PEER_SILENT), .surveyed = true
    EXPECT(RETIRE, READDRESSED, .quorum = true);
    EXPECT(RECORD, READDRESSED, .quorum = true, .listed = true, .votes = true);
    EXPECT(RECORD, READDRESSED, .only_voters_govern = true);
}

TEST(only_the_writer_of_a_new_roster_enters_the_others) {
    EXPECT(ENTER_OTHERS, MEMBER, .rebuilding = true, OTHERS({ UP, .entry = ENTRY_NONE }));
    EXPECT(TEND, MEMBER, OTHERS({ UP, .entry = ENTRY_NONE }));
    EXPECT(TEND, MEMBER, .rebuilding = true);
}

TEST(a_new_roster_is_filled_though_its_voters_are_to_leave) {
    EXPECT(ENTER_OTHERS, LEAVER, .rebuilding = true, OTHERS({ UP, .entry = ENTRY_NONE }));
    EXPECT(RECORD, LEAVER, .entry = ENTRY_NONE, OTHERS({ UP, .entry = ENTRY_LEAVING }));
}

TEST(a_member_is_removed_only_on_proof) {
    EXPECT(TEND, MEMBER);
    EXPECT(TEND, MEMBER, OTHERS({ UP }, { DOWN }));
    EXPECT(RETIRE, MEMBER, OTHERS({ UP }, { GONE }));
    EXPECT(TEND, MEMBER, OTHERS({ UP }, { UP, .gone = true }));
    EXPECT(TEND, MEMBER, OTHERS({ UP }, { GONE, .presence = PRESENCE_UNKNOWN }));
    EXPECT(TEND, MEMBER, OTHERS({ UP }, { GONE, .entry = ENTRY_NONE }), .leads = true);
    EXPECT(TEND, MEMBER, OTHERS({ UP }, { GONE }), .quorum = false);
    EXPECT(FINISH_REMOVAL, MEMBER, OTHERS({ GONE }, { GONE, .entry = ENTRY_REMOVING }));
}

TEST(a_newcomer_removes_a_dead_voter_on_the_same_proof_and_nobody_else) {
#define TURNED_AWAY ENROLLED, .stalled = true, .surveyed = true, .quorum = true
    EXPECT(RETIRE, TURNED_AWAY, OTHERS({ UP }, { UP }, { GONE }));
    EXPECT(JOIN, TURNED_AWAY, OTHERS({ UP }, { UP }, { DOWN }));
    EXPECT(JOIN, TURNED_AWAY, OTHERS({ UP }, { UP }, { UP, .gone = true }));
    EXPECT(JOIN, TURNED_AWAY, OTHERS({ UP }, { UP }, { GONE }), .quorum = false);
    EXPECT(JOIN, TURNED_AWAY, OTHERS({ UP }, { DOWN, .entry = ENTRY_NONE, .votes = false, .node = "" }));
    EXPECT(FINISH_REMOVAL, TURNED_AWAY, OTHERS({ GONE }, { GONE, .entry = ENTRY_REMOVING }));
}

TEST(unfinished_joins_and_dead_workers_go_after_their_grace) {
    EXPECT(RETIRE, MEMBER, OTHERS({ DOWN, .entry = ENTRY_JOINING, .votes = false }));
    EXPECT(TEND, MEMBER, OTHERS({ DOWN, .entry = ENTRY_JOINING, .votes = false, .down_for = SECOND }));
    EXPECT(TEND, MEMBER, OTHERS({ DOWN, .entry = ENTRY_JOINING }));
    EXPECT(PRUNE, MEMBER, OTHERS({ DEAD_WORKER }), .leads = true);
    EXPECT(TEND, MEMBER, OTHERS({ DEAD_WORKER }));
    EXPECT(TEND, MEMBER, OTHERS({ DEAD_WORKER, .gone = false }), .leads = true);
    EXPECT(TEND, MEMBER, OTHERS({ DEAD_WORKER, .down_for = SECOND }), .leads = true);
}

TEST(a_learner_without_an_entry_goes_only_if_it_has_never_started) {
#define STRAY DOWN, .entry = ENTRY_NONE, .votes = false, .node = ""
    EXPECT(RETIRE, MEMBER, OTHERS({ STRAY }));
    EXPECT(TEND, MEMBER, OTHERS({ STRAY, .down_for = SECOND }));
    EXPECT(TEND, MEMBER, OTHERS({ STRAY, .node = "by-hand" }));
    EXPECT(TEND, MEMBER, OTHERS({ STRAY, .votes = true }));
    EXPECT(TEND, MEMBER, OTHERS({ STRAY, .presence = PRESENCE_UNKNOWN }));
}

TEST(voters_leave_one_at_a_time_and_never_at_the_cost_of_quorum) {
    EXPECT(ANNOUNCE_LEAVING, LEAVER);
    EXPECT(LEAVE, LEAVER, .entry = ENTRY_LEAVING);
    EXPECT(LEAVE, MEMBER, .entry = ENTRY_LEAVING);
    EXPECT(TEND, LEAVER, OTHERS({ UP }, { UP, .entry = ENTRY_LEAVING }));
    EXPECT(TEND, LEAVER, OTHERS({ UP }, { DOWN }));
    EXPECT(TEND, LEAVER, OTHERS({ UP }, { DOWN }), .entry = ENTRY_LEAVING);
    EXPECT(RETIRE, LEAVER, OTHERS({ UP }, { GONE }));
    EXPECT(TEND, LEAVER, .roster = ROSTER_UNKNOWN);
    EXPECT(STAY_AS_LAST, LEAVER, .others.count = 0);
    EXPECT(SET_ASIDE, LEAVER, .entry = ENTRY_LEAVING, .listed = false);
    EXPECT(SET_ASIDE, LEAVER, .entry = ENTRY_NONE, .votes = false);
    EXPECT(RETIRE, LEAVER, .entry = ENTRY_LEAVING, .data = DATA_NONE);
    EXPECT(RETIRE, ENROLLED, .leave_reason = "of a failure");
    EXPECT(RETIRE, LEAVER, .entry = ENTRY_JOINING, .listed = false);
    EXPECT(FINISH_REMOVAL, LEAVER, .entry = ENTRY_REMOVING, .listed = false);
    EXPECT(LEAVE, LEAVER, .voter = false, .entry = ENTRY_NONE);
    EXPECT(SET_ASIDE, LEAVER, .voter = false, .entry = ENTRY_NONE, .standing = STANDING_REMOVED);
#define NEW_MANAGER LEARNER, .only_voters_govern = true, .surveyed = true, .leave_reason = "of a notice"
    EXPECT(RECORD, NEW_MANAGER, .entry_has_id = false, .entry_id_matches = false);
    EXPECT(ANNOUNCE_LEAVING, NEW_MANAGER);
    EXPECT(LEAVE, NEW_MANAGER, .entry = ENTRY_NONE);
    EXPECT(WAIT, BLANK, .data = DATA_OWN, .saw_cluster = true, .roster = ROSTER_ABSENT,
           .leave_reason = "of a notice");
    EXPECT(WAIT, BLANK, .data = DATA_OWN, .voters = 2, .roster = ROSTER_ABSENT,
           .leave_reason = "of a notice");
    EXPECT(STAY_OUT, FOUNDER, .data = DATA_OWN, .voters = 1, .leave_reason = "of a notice");
    EXPECT(STAY_OUT, JOINER, .leave_reason = "of a failure");
    EXPECT(STAY_OUT, BLANK, .roster = ROSTER_ABSENT, .leave_reason = "of a failure");
}

TEST(a_leaver_withdraws_its_earlier_member_once_a_quorum_shows) {
#define FAILED_WIPED WIPED, .leave_reason = "of a failure"
    EXPECT(ASK_SURVEY, FAILED_WIPED);
    EXPECT(PREPARE, FAILED_WIPED, .prepared = false);
    EXPECT(STAY_OUT, FAILED_WIPED, .surveyed = true);
#define SEES_QUORUM FAILED_WIPED, .surveyed = true, .quorum = true, ASKED(PEER_SILENT)
    EXPECT(RETIRE, SEES_QUORUM);
    EXPECT(FINISH_REMOVAL, SEES_QUORUM, OTHERS({ UP }, { GONE, .entry = ENTRY_REMOVING }));
    EXPECT(REFUSE, SEES_QUORUM, ASKED(PEER_IN_CLUSTER));
    EXPECT(STAY_OUT, SEES_QUORUM, .data = DATA_FOREIGN);
    EXPECT(STAY_OUT, SEES_QUORUM, .under_notice = true);
    EXPECT(STAY_OUT, SEES_QUORUM, .storeless = true);
    EXPECT(STAY_OUT, FAILED_WIPED, .only_voters_govern = true);
    EXPECT(RETIRE, NEW_MANAGER, .entry_id_matches = false, ASKED(PEER_SILENT));
}

TEST(a_joiner_that_is_left_as_the_last_voter_finishes_its_join) {
#define LAST LEAVER, .others.count = 0, .sealed = false
    EXPECT(RECORD, LAST, .entry = ENTRY_JOINING);
    EXPECT(SEAL, LAST);
    EXPECT(JOIN, LAST, .entry = ENTRY_JOINING, .standing = STANDING_JOINING);
    EXPECT(STAY_AS_LAST, LAST, .sealed = true);
}

TEST(a_joiner_whose_vote_may_be_missed_starts_its_engine) {
#define STOPPED LEARNER, .running = false, .surveyed = true
    EXPECT(START, STOPPED, .entry_address_matches = false);
    EXPECT(START, STOPPED, OTHERS({ DOWN }, { GONE, .entry = ENTRY_REMOVING }));
    EXPECT(ASK_HOLDER, STOPPED, .entry_address_matches = false, .quorum = true);
    EXPECT(FINISH_REMOVAL, STOPPED, .entry = ENTRY_REMOVING);
    EXPECT(JOIN, STOPPED);
}

TEST(a_leaver_records_its_new_address_first) {
    EXPECT(RECORD, LEAVER, .entry_address_matches = false);
}

TEST(loss_is_declared_only_when_quorum_cannot_return) {
    EXPECT(TEND, CUT_OFF, OTHERS({ DOWN }, { DOWN }));
    EXPECT(TEND, CUT_OFF, OTHERS({ DOWN }, { GONE }));
    EXPECT(REFUSE, CUT_OFF, OTHERS({ GONE }, { GONE }));
    EXPECT(REFUSE, CUT_OFF, OTHERS({ GONE }, { DOWN, .data_lost = true }));
    EXPECT(TEND, CUT_OFF, OTHERS({ DOWN }, { DOWN, .moved = true }), .entry_moved = true);
    EXPECT(REFUSE, CUT_OFF, OTHERS({ GONE }, { DOWN, .moved = true }), .entry_moved = true);
    EXPECT(TEND, CUT_OFF, OTHERS({ DOWN, .entry = ENTRY_JOINING, .moved = true }), .entry_moved = true);
#define WITHDRAWN DOWN, .entry = ENTRY_REMOVING, .data_lost = true
    EXPECT(REFUSE, CUT_OFF, OTHERS({ GONE }, { WITHDRAWN }));
    EXPECT(TEND, CUT_OFF, OTHERS({ DOWN }, { GONE }, { WITHDRAWN }));
    EXPECT(JOIN, ENROLLED, .surveyed = true, OTHERS({ GONE, .entry = ENTRY_LEAVING }, { DOWN }));
    EXPECT(ASK_SURVEY, ENROLLED, .stalled = true);
    EXPECT(REFUSE, ENROLLED, .surveyed = true, OTHERS({ GONE }, { GONE }, { DOWN }));
    EXPECT(JOIN, ENROLLED, .surveyed = true, OTHERS({ GONE }, { DOWN }, { DOWN }));
    EXPECT(REFUSE, ENROLLED, .surveyed = true, OTHERS({ GONE }, { DOWN }));
    EXPECT(JOIN, LEARNER, .surveyed = true, OTHERS({ GONE }, { DOWN }));
    EXPECT(REFUSE, LEARNER, .surveyed = true, OTHERS({ GONE }, { GONE }, { DOWN }));
}

TEST(ready_needs_own_membership_and_whole_needs_everyones) {
    Error why;

    assert_true(cluster_is_ready(&(ClusterFacts){ MEMBER, .roster = ROSTER_UNKNOWN, OTHERS({ DOWN }) }));
    assert_false(cluster_is_ready(&(ClusterFacts){ MEMBER, .sealed = false }));
    assert_false(cluster_is_ready(&(ClusterFacts){ MEMBER, .same_cluster = false }));
    assert_false(cluster_is_ready(&(ClusterFacts){ MEMBER, .voters_wanted = 5 }));
    assert_false(cluster_is_ready(&(ClusterFacts){ CUT_OFF }));
    assert_false(cluster_is_ready(&(ClusterFacts){ LEAVER }));

    assert_true(cluster_is_whole(&(ClusterFacts){ MEMBER }, &why));
    assert_false(cluster_is_whole(&(ClusterFacts){ MEMBER, OTHERS({ UP, .entry = ENTRY_LEAVING }) }, &why));
    assert_false(cluster_is_whole(&(ClusterFacts){ MEMBER, OTHERS({ DOWN }) }, &why));
    assert_contains(why.text, "muster remove b");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_cannot_be_told_is_waited_for),
        cmocka_unit_test(only_proven_absence_permits_a_claim),
        cmocka_unit_test(a_founder_commits_only_a_serving_cluster),
        cmocka_unit_test(a_claim_is_taken_over_only_once_it_has_expired),
        cmocka_unit_test(a_joiner_records_each_stage_before_the_next),
        cmocka_unit_test(data_is_used_set_aside_or_left_alone_by_its_stamp),
        cmocka_unit_test(a_volume_has_moved_only_if_its_member_runs_nowhere_else),
        cmocka_unit_test(without_a_roster_only_a_voter_takes_moved_data_over),
        cmocka_unit_test(data_that_goes_for_a_removal_is_marked_so),
        cmocka_unit_test(a_wiped_node_replaces_its_member_only_with_quorum),
        cmocka_unit_test(a_joiner_at_a_new_address_keeps_a_member_that_may_vote),
        cmocka_unit_test(only_the_writer_of_a_new_roster_enters_the_others),
        cmocka_unit_test(a_new_roster_is_filled_though_its_voters_are_to_leave),
        cmocka_unit_test(a_member_is_removed_only_on_proof),
        cmocka_unit_test(a_newcomer_removes_a_dead_voter_on_the_same_proof_and_nobody_else),
        cmocka_unit_test(unfinished_joins_and_dead_workers_go_after_their_grace),
        cmocka_unit_test(a_learner_without_an_entry_goes_only_if_it_has_never_started),
        cmocka_unit_test(voters_leave_one_at_a_time_and_never_at_the_cost_of_quorum),
        cmocka_unit_test(a_leaver_withdraws_its_earlier_member_once_a_quorum_shows),
        cmocka_unit_test(a_joiner_that_is_left_as_the_last_voter_finishes_its_join),
        cmocka_unit_test(a_joiner_whose_vote_may_be_missed_starts_its_engine),
        cmocka_unit_test(a_leaver_records_its_new_address_first),
        cmocka_unit_test(loss_is_declared_only_when_quorum_cannot_return),
        cmocka_unit_test(ready_needs_own_membership_and_whole_needs_everyones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
