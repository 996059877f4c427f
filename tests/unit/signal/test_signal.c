#include "unit.h"

#include "signal/decide.h"
#include "signal/signal.h"

static VerdictDecision decide(Condition *conditions, size_t count, bool overdue) {
    return verdict_decide(&(VerdictFacts){ conditions, count, overdue, 15 * MINUTE });
}

TEST(success_needs_everything_and_failure_needs_a_cause) {
    for (unsigned i = 0; i < 3 * 3 * 3 * 2; i++) {
        Condition conditions[] = { { "a", i % 3 }, { "b", i / 3 % 3 }, { "c", i / 9 % 3 } };
        bool overdue = i / 27;
        size_t met = 0, failed = 0;

        for (size_t j = 0; j < ELEMENTS(conditions); j++) {
            met += conditions[j].state == CONDITION_MET;
            failed += conditions[j].state == CONDITION_FAILED;
        }

        VerdictDecision decision = decide(conditions, ELEMENTS(conditions), overdue);
        assert_int_equal(decision.action == VERDICT_SUCCESS, met == 3);
        assert_int_equal(decision.action == VERDICT_FAILURE, failed > 0 || (overdue && met < 3));
        assert_int_equal(decision.cause == NULL, met == 3);
    }
}

TEST(a_failure_names_the_first_step_to_blame) {
    Condition conditions[] = {
        { "config", CONDITION_MET, "read" },
        { "volumes", CONDITION_OPEN, "waiting for serial:data" },
        { "cluster", CONDITION_OPEN, "not started" },
    };

    VerdictDecision late = decide(conditions, 3, true);
    assert_string_equal(late.reason, "volumes: timed out after 15min: waiting for serial:data");

    conditions[2] = (Condition){ "cluster", CONDITION_FAILED, "no such bucket" };
    VerdictDecision failed = decide(conditions, 3, true);
    assert_string_equal(failed.reason, "cluster: no such bucket");
}

static Error check(const char *text) {
    auto_sources Sources sources = { 0 };
    auto_config Config *config = NULL;
    Error err = { 0 };

    assert_int_equal(sources_add(&sources, "f", text, strlen(text), &err), 0);
    assert_int_equal(config_parse(&sources, &config, &err), 0);
    int r = signal_check_config(config, &err);
    assert_int_equal(r < 0, err.permanent);
    return err;
}

TEST(a_section_must_fit_its_type) {
    const char *const cases[][2] = {
        { "[Signal]\nType=webhok\n", "f:2: " },
        { "[Signal]\nType=webhok\n", "did you mean webhook" },
        { "[Signal]\nType=webhook\n", "f:2: Type=webhook needs URL=" },
        { "[Signal a]\nType=command\n", "f:2: Type=command needs Command=" },
        { "[Signal]\nType=cloudformation\nURL=http://a.test/\n", "f:3: URL= belongs to Type=webhook" },
        { "[Signal]\nType=cloudformation\nStack=${AWS::StackName}\n", "f:3: Stack=: expected" },
        { "[Signal]\nType=cloudformation\nResource=my group\n", "f:3: Resource=: expected" },
        { "[Node]\nPlatform=none\n[Signal]\nType=cloudformation\n", "f:4: with Platform=none" },
    };

    for (size_t i = 0; i < ELEMENTS(cases); i++) {
        Error err = check(cases[i][0]);
        assert_contains(err.text, cases[i][1]);
    }
    assert_false(check("[Signal]\nType=cloudformation\n[Signal b]\nType=command\nCommand=true\n").permanent);
}

static int make_directory(void **state) {
    *state = mkdtemp(str_printf("%s/muster-test-XXXXXX", getenv("TMPDIR") ?: "/tmp"));
    return *state ? 0 : -1;
}

static int remove_directory(void **state) {
    auto_free char *directory = *state;
    auto_free char *path = path_join(directory, "verdict.json");

    return unlink(path) < 0 || rmdir(directory) < 0 ? -1 : 0;
}

static int load_as(const char *directory, const char *id) {
    auto_node Node node = { .id = str_dup(id) };
    auto_verdict Verdict verdict = { 0 };
    Error err;

    return verdict_load(directory, &node, &verdict, &err);
}

static void save_as(const char *directory, const char *id, const char *machine) {
    auto_node Node node = { .id = str_dup(id) };
    auto_verdict Verdict verdict = verdict_make(&node, false, "why");
    Error err;

    if (machine)
        str_replace(&verdict.machine, machine);
    assert_int_equal(verdict_save(directory, &verdict, &err), 0);
}

static void a_verdict_binds_its_own_node_only(void **state) {
    assert_int_equal(load_as(*state, "i-1"), 0);

    save_as(*state, "i-1", NULL);
    assert_int_equal(load_as(*state, "i-1"), 1);
    assert_int_equal(load_as(*state, "i-2"), 0);
    assert_int_equal(load_as(*state, NULL), 1);

    save_as(*state, NULL, NULL);
    assert_int_equal(load_as(*state, "i-1"), 1);

    save_as(*state, NULL, "another machine");
    assert_int_equal(load_as(*state, "i-1"), 0);
    assert_int_equal(load_as(*state, NULL), 0);
}

static void a_verdict_that_cannot_be_read_is_not_absent(void **state) {
    const char *const texts[] = { "", "{", "[]", "{\"format\":1,\"node\":\"i-1\"}",
                                  "{\"format\":2,\"node\":\"i-1\",\"status\":\"success\"}" };
    auto_free char *path = path_join(*state, "verdict.json");
    Error err;

    for (size_t i = 0; i < ELEMENTS(texts); i++) {
        assert_int_equal(file_write(path, texts[i], strlen(texts[i]), 0600, WRITE_VOLATILE, &err), 0);
        assert_true(load_as(*state, "i-1") < 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(success_needs_everything_and_failure_needs_a_cause),
        cmocka_unit_test(a_failure_names_the_first_step_to_blame),
        cmocka_unit_test(a_section_must_fit_its_type),
        cmocka_unit_test_setup_teardown(a_verdict_binds_its_own_node_only, make_directory, remove_directory),
        cmocka_unit_test_setup_teardown(a_verdict_that_cannot_be_read_is_not_absent, make_directory,
                                        remove_directory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
