#include "engine/etcd/inspect.h"
#include "engine/nomad/inspect.h"
#include "unit.h"

typedef struct Step {
    const char *installed, *other, *agreed;
    bool is_own; /* `other` last ran on this node's data, and is not another member's */
    const char *refusal;
} Step;

static void expect_steps(const InspectOps *ops, const Step *steps, size_t count) {
    for (const Step *step = steps; step < steps + count; step++) {
        Witness witness = { "it runs", version_parse(step->other), version_parse(step->agreed),
                            step->is_own };
        const VersionFacts facts = { version_parse(step->installed), step->is_own,
                                     .witnesses = { &witness, 1 } };
        Error err = { 0 };

        assert_int_equal(ops->judge_versions(&facts, &err) < 0, step->refusal != NULL);
        if (step->refusal)
            assert_true(err.permanent && strstr(err.text, step->refusal) &&
                        strstr(err.text, step->installed) && strstr(err.text, step->other));
    }
}

TEST(etcd_goes_up_by_one_minor_version_and_back_only_while_the_cluster_has_not_moved) {
    static const Step steps[] = {
        { "3.5.16", "3.4.23", "3.4.0" },
        { "3.5.1", "3.5.30", "3.5.0" },
        { "3.6.4", "3.5.26", "3.5.0" },
        { "3.7.1", "3.6.11", "3.6.0" },
        { "3.8.0", "3.7.0", "3.7.0" },
        { "3.4.23", "3.5.30", "3.4.0" },
        { "3.5.26", "3.6.4", "3.5.0", true },
        { "3.5.16", "3.6.4", "3.5.0", true },
        { "3.5.16", "3.5.16", "not_decided" },
        { "3.6.4", "3.4.23", "3.4.0", false, "to 3.5.26" },
        { "3.7.1", "3.5.30", "3.5.0", true, "to 3.6.11" },
        { "3.7.1", "3.6.10", "3.6.0", false, "3.6.11" },
        { "3.6.10", "3.7.1", "3.6.0", false, "3.6.11" },
        { "3.6.4", "3.5.25", "3.5.0", false, "3.5.26" },
        { "3.6.4", "3.5.25", "3.5.0", true, "3.5.26" },
        { "3.5.25", "3.6.4", "3.5.0", false, "3.5.26" },
        { "3.5.30", "3.6.4", "3.6.0", false, "no older member" },
        { "3.4.23", "3.5.30", "3.5.0", true, "no older member" },
    };

    expect_steps(&etcd_inspection, steps, ELEMENTS(steps));
}

TEST(a_downgrade_that_the_members_have_agreed_on_outranks_this_nodes_note) {
    Witness witnesses[] = { { "node a runs", { 3, 6, 4 }, { 3, 5, 0 } },
                            { "own", { 3, 6, 4 }, { 3, 6, 0 }, true } };
    const VersionFacts facts = { { 3, 5, 30 }, true, .witnesses = { witnesses, 2 } };

    assert_int_equal(etcd_inspection.judge_versions(&facts, &(Error){ 0 }), 0);
}

TEST(etcd_3_4_may_be_told_to_run_in_a_cluster_of_3_5) {
    Witness witness = { "node a runs", { 3, 5, 30 }, { 3, 5, 0 } };
    auto_strlist StrList options = { 0 };
    const VersionFacts facts = { { 3, 4, 37 }, true, &options, { &witness, 1 } };

    strlist_add(&options, "next-cluster-version-compatible");
    assert_int_equal(etcd_inspection.judge_versions(&facts, &(Error){ 0 }), 0);
}

TEST(nomad_goes_up_by_two_releases_at_most_and_never_down) {
    static const Step steps[] = {
        { "1.10.5", "1.8.4" },
        { "2.0.5", "1.10.5" },
        { "1.11.1", "1.11.3", NULL, true },
        { "1.11.3", "1.7.7", NULL, true },
        { "1.11.3", "1.8.4", NULL, false, "two releases" },
        { "2.0.5", "1.9.0", NULL, false, "two releases" },
        { "1.11.3", "2.0.5", NULL, false, "downgraded" },
        { "1.9.7", "1.10.5", NULL, true, "downgraded" },
    };

    expect_steps(&nomad_inspection, steps, ELEMENTS(steps));
}

TEST(a_version_is_three_short_numbers) {
    static const char *const unknown[] = {
        NULL, "", "3.5", "3..1", "not_decided", "3.5.", "3.99999999999.1"
    };

    assert_int_equal(version_parse("Nomad v1.11.3+ent").minor, 11);
    for (size_t i = 0; i < ELEMENTS(unknown); i++)
        assert_false(version_is_known(version_parse(unknown[i])));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(etcd_goes_up_by_one_minor_version_and_back_only_while_the_cluster_has_not_moved),
        cmocka_unit_test(a_downgrade_that_the_members_have_agreed_on_outranks_this_nodes_note),
        cmocka_unit_test(etcd_3_4_may_be_told_to_run_in_a_cluster_of_3_5),
        cmocka_unit_test(nomad_goes_up_by_two_releases_at_most_and_never_down),
        cmocka_unit_test(a_version_is_three_short_numbers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
