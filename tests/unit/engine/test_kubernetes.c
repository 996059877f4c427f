#include "config/value.h"
#include "engine/kubernetes/decide.h"
#include "engine/kubernetes/keys.h"
#include "engine/kubernetes/nodes.h"
#include "unit.h"

static KubernetesFacts ready_control_plane(void) {
    return (KubernetesFacts){ .is_control_plane = true,
                              .installed = version_parse("1.34.3"),
                              .of_cluster = version_parse("1.34.0"),
                              .record = RECORD_APPLIED,
                              .is_set_up = true,
                              .kubelet_runs = true,
                              .api_is_ready = true,
                              .node = NODE_MARKED,
                              .lease_is_fresh = true,
                              .runs_present_pods = true,
                              .problem = "a problem" };
}

#define expect_after(change, wanted, ready)                                                                  \
    do {                                                                                                     \
        KubernetesFacts f = ready_control_plane();                                                           \
        change;                                                                                              \
        KubernetesMove move = kubernetes_decide(&f);                                                         \
        assert_int_equal(move.action, wanted);                                                               \
        assert_int_equal(move.is_ready, ready);                                                              \
    } while (false)

TEST(a_control_plane_is_ready_only_with_every_proof) {
    expect_after((void) 0, KUBERNETES_WAIT, true);
    expect_after(f.record = RECORD_NOT_READ, KUBERNETES_WAIT, false);
    expect_after(f.is_set_up = false, KUBERNETES_SET_UP, false);
    expect_after(f.kubelet_runs = false, KUBERNETES_START_KUBELET, false);
    expect_after(f.api_is_ready = false, KUBERNETES_WAIT, false);
    expect_after(f.node = NODE_NOT_READ, KUBERNETES_WAIT, false);
    expect_after(f.node = NODE_ABSENT, KUBERNETES_WAIT, false);
    expect_after((f.node = NODE_ABSENT, f.kubelet_is_overdue = true), KUBERNETES_STOP_KUBELET, false);
    expect_after(f.node = NODE_UNMARKED, KUBERNETES_MARK_NODE, false);
    expect_after(f.runs_present_pods = false, KUBERNETES_WAIT, false);
    expect_after(f.lease_is_fresh = false, KUBERNETES_WAIT, false);
    expect_after((f.is_set_up = false, f.installed = version_parse("1.33.9")), KUBERNETES_REFUSE, false);
}

TEST(the_cluster_wide_phases_are_the_leaders_unless_it_is_overdue) {
    expect_after(f.leads = true, KUBERNETES_WAIT, true);
    expect_after(f.record = RECORD_BARE, KUBERNETES_WAIT, false);
    expect_after((f.record = RECORD_BARE, f.leads = true), KUBERNETES_APPLY, false);
    expect_after((f.record = RECORD_BARE, f.leader_is_overdue = true), KUBERNETES_APPLY, false);
    expect_after((f.record = RECORD_BARE, f.leads = true, f.job = JOB_CLUSTER_WIDE), KUBERNETES_WAIT, false);
    expect_after(f.cluster_is_outdated = true, KUBERNETES_WAIT, true);
    expect_after((f.cluster_is_outdated = true, f.leads = true), KUBERNETES_APPLY, true);
}

TEST(versions_follow_the_skew_policy) {
    static const struct {
        const char *installed;
        bool as_control_plane, as_worker;
    } cases[] = {
        { "1.32.9", false, false }, { "1.33.0", false, true },  { "1.35.9", false, true },
        { "1.36.0", true, true },   { "1.36.9", true, true },   { "1.37.0", true, false },
        { "1.38.0", false, false }, { "2.36.0", false, false },
    };

    for (size_t i = 0; i < ELEMENTS(cases); i++) {
        Version installed = version_parse(cases[i].installed), cluster = version_parse("1.36.2");
        Error err = { 0 };

        assert_int_equal(kubernetes_judge_control_plane(installed, cluster, &err) >= 0,
                         cases[i].as_control_plane);
        assert_int_equal(kubernetes_judge_worker(installed, cluster, &err) >= 0, cases[i].as_worker);
        assert_true(err.permanent || (cases[i].as_control_plane && cases[i].as_worker));
    }
}

static void expect_valid_name(const char *name) {
    assert_in_range(strlen(name), 1, 63);
    assert_true(str_only(name, LOWER_CASE DIGITS "-."));
    assert_true(!strchr(".-", name[0]) && !strchr(".-", name[strlen(name) - 1]));
    assert_true(!strstr(name, "..") && !strstr(name, ".-") && !strstr(name, "-."));
}

TEST(every_node_id_gives_a_valid_name_of_its_own) {
    static const char letters[] = "aA1._-";
    char name[ID_SIZE], other[ID_SIZE];
    unsigned seed = 1;

    node_name_for("i-0123456789abcdef0", name);
    assert_string_equal(name, "i-0123456789abcdef0");
    node_name_for("Pool_1", name);
    node_name_for("pool_1", other);
    assert_string_not_equal(name, other);

    for (int round = 0; round < 5000; round++) {
        char id[ID_SIZE] = "";
        for (size_t i = 0, size = 1 + (size_t) rand_r(&seed) % (ID_SIZE - 1); i < size; i++)
            id[i] = letters[(size_t) rand_r(&seed) % strlen(letters)];
        node_name_for(id, name);
        expect_valid_name(name);
    }
}

TEST(a_token_follows_from_the_seed_and_outlives_its_period) {
    auto_json json_object *secrets = json_new_object();
    const time_t start = 1000L * TOKEN_PERIOD;

    json_set_text_at(secrets, "kubernetes token_seed", "one");
    Token first = kubernetes_token(secrets, start), next = kubernetes_token(secrets, start + TOKEN_PERIOD);
    assert_string_equal(first.secret, kubernetes_token(secrets, start + TOKEN_PERIOD - 1).secret);
    assert_string_not_equal(first.secret, next.secret);
    assert_true(strlen(first.id) == 6 && strlen(first.secret) == 16 &&
                str_only(first.secret, LOWER_CASE DIGITS));
    assert_int_equal(first.expires, start + 2L * TOKEN_PERIOD);

    json_set_text_at(secrets, "kubernetes token_seed", "two");
    assert_string_not_equal(first.secret, kubernetes_token(secrets, start).secret);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_control_plane_is_ready_only_with_every_proof),
        cmocka_unit_test(the_cluster_wide_phases_are_the_leaders_unless_it_is_overdue),
        cmocka_unit_test(versions_follow_the_skew_policy),
        cmocka_unit_test(every_node_id_gives_a_valid_name_of_its_own),
        cmocka_unit_test(a_token_follows_from_the_seed_and_outlives_its_period),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
