#include "engine/runner.h"
#include "unit.h"

TEST(a_fault_of_the_machine_is_never_taken_for_damage) {
    static const char *const words[] = {
        "write /data/member/snap/db: no space left on device",
        "open /data/member/snap/db: permission denied",
        "cannot allocate memory",
        "open /data/member/wal: too many open files",
        "the member has been permanently removed from the cluster",
        "Error starting agent: server setup failed: Failed to start Raft: timeout",
    };

    for (size_t i = 0; i < ELEMENTS(words); i++)
        assert_int_equal(runner_judge_ending(words[i], words[i]), ENDING_UNEXPLAINED);
    assert_int_equal(runner_judge_ending("invalid value \"crc mismatch\" for flag -x", ""), ENDING_MISTAKE);
}

static const char *journal;

static void read_journal(UNUSED Host *host, UNUSED const char *unit, StrList *lines) {
    strlist_split(lines, journal, "\n");
}

static char *first_line(const StrList *lines) {
    return str_dup(lines->items[0]);
}

TEST(an_earlier_run_in_the_journal_says_nothing_about_the_last) {
    Host host = { &(HostOps){ .output = read_journal }, clock_of_system() };
    Runner runner = { &host, "etcd", "unit", first_line, .launched = true };

    journal = LAUNCH_MARK "etcd\nwalpb: crc mismatch";
    assert_int_equal(runner_may_launch(&runner, &(Error){ 0 }), 0);
    assert_int_equal(runner.ending, ENDING_DAMAGE);
    journal = LAUNCH_MARK "etcd\nwalpb: crc mismatch\n" LAUNCH_MARK "etcd\nserving";
    assert_int_equal(runner_may_launch(&runner, &(Error){ 0 }), 0);
    assert_int_equal(runner.ending, ENDING_UNEXPLAINED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_of_the_machine_is_never_taken_for_damage),
        cmocka_unit_test(an_earlier_run_in_the_journal_says_nothing_about_the_last),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
