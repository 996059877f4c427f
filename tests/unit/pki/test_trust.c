#include "pki/decide.h"
#include "unit.h"

enum {
    STEPS = 6 /* before, the four stages, and after */
};

/* What a member's files are once it has started with these secrets. */
typedef struct Files {
    json_object *secrets;
    KeyPair authority, own;
} Files;

static void pass_through_a_rotation(Files steps[STEPS]) {
    auto_json json_object *secrets = json_new_object();
    auto_key_pair KeyPair old = { 0 };
    auto_key_pair KeyPair next = { 0 };
    const CertificateOrder order = { "node", NULL, HOUR };
    Error err;

    assert_int_equal(authority_create("prod", &old, &err), 0);
    assert_int_equal(authority_create("prod", &next, &err), 0);
    json_set_string(secrets, "ca_certificate", old.certificate);
    json_set_string(secrets, "ca_key", old.key);
    for (int i = 0; i < STEPS; i++) {
        steps[i] = (Files){ json_copy(secrets) };
        assert_int_equal(trust_authority(secrets, NULL, false, &steps[i].authority, &err), 0);
        assert_int_equal(certificate_issue(&steps[i].authority, &order, time(NULL), &steps[i].own, &err), 0);
        if (i == 0)
            assert_int_equal(trust_begin(secrets, old.certificate, &next, &err), 0);
        else
            trust_advance(secrets);
    }
}

static bool accepts(const Files *server, const Files *client) {
    return certificate_expiry(server->authority.certificate, client->own.certificate).authority != 0;
}

TEST(neighbouring_stages_accept_each_other_and_only_the_refused_restart_out_of_turn) {
    Files steps[STEPS];

    pass_through_a_rotation(steps);
    assert_false(accepts(&steps[STEPS - 1], &steps[0]));
    for (int now = 0; now < STEPS; now++)
        for (int mine = 0; mine <= now; mine++) {
            bool mutual = accepts(&steps[now], &steps[mine]) && accepts(&steps[mine], &steps[now]);
            TrustFit fit =
                trust_fit(steps[now].secrets, &steps[now].authority, steps[mine].authority.certificate,
                          steps[mine].own.certificate, time(NULL));
            assert_true(mutual || now - mine > 1);
            assert_int_equal(fit == FILES_REFUSED, !mutual);
            assert_int_equal(fit == FILES_CURRENT,
                             trust_version(steps[now].secrets) == trust_version(steps[mine].secrets));
        }
    for (int i = 0; i < STEPS; i++) {
        json_object_put(steps[i].secrets);
        key_pair_clear(&steps[i].authority);
        key_pair_clear(&steps[i].own);
    }
}

TEST(no_stage_ends_early_and_no_serving_voter_restarts_out_of_turn) {
    unsigned advances = 0;

    for (TrustStage stage = TRUST_SETTLED; stage <= TRUST_DROPPING; stage++)
        for (TrustFit fit = FILES_CURRENT; fit <= FILES_REFUSED; fit++)
            for (unsigned bits = 0; bits < 1 << 9; bits++) {
                const RotationFacts f = { stage,     bits & 1,  fit,       bits & 2,   bits & 4,  bits & 8,
                                          bits & 16, bits & 32, bits & 64, bits & 128, bits & 256 };
                RotationAction action = rotation_decide(&f);
                if (action == ROTATION_RESTART_NOW)
                    assert_true(!f.voter || fit == FILES_REFUSED);
                if (action == ROTATION_NOTE || action == ROTATION_ADVANCE)
                    assert_true(f.voter && f.serving && fit == FILES_CURRENT);
                if (action == ROTATION_ADVANCE)
                    assert_true(stage == TRUST_BOTH ? f.finish_ordered : f.all_noted && f.workers_done);
                advances += action == ROTATION_ADVANCE;
            }
    assert_true(advances > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbouring_stages_accept_each_other_and_only_the_refused_restart_out_of_turn),
        cmocka_unit_test(no_stage_ends_early_and_no_serving_voter_restarts_out_of_turn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
