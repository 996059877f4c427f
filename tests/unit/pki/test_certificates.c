#include "scratch.h"

#include "pki/certificate_files.h"

#define DAY (24 * HOUR)

enum {
    DAY_SECONDS = 86400
};

typedef struct Trial {
    KeyPair authority, issued;
    StrList names;
    CertificateOrder order;
    time_t now;
    Error err;
} Trial;

static void trial_clear(Trial *trial) {
    key_pair_clear(&trial->authority);
    key_pair_clear(&trial->issued);
    strlist_clear(&trial->names);
}
#define auto_trial CLEANUP(trial_clear)

static void trial_begin(Trial *t) {
    *t = (Trial){ .order = { "node1", &t->names, 90 * DAY }, .now = time(NULL) };
    strlist_split(&t->names, "10.0.0.1 fd00::1 localhost *.etcd.example", " ");
    assert_int_equal(authority_create("prod", &t->authority, &t->err), 0);
    assert_int_equal(certificate_issue(&t->authority, &t->order, t->now, &t->issued, &t->err), 0);
}

static CertificateState judge_on_day(const Trial *t, time_t day) {
    return certificate_judge(&t->authority, &t->order, t->now + day * DAY_SECONDS, &t->issued);
}

TEST(a_certificate_is_due_after_a_third_of_its_life_or_a_change_of_order) {
    auto_trial Trial t;

    trial_begin(&t);
    assert_int_equal(judge_on_day(&t, 0), CERTIFICATE_FRESH);
    assert_int_equal(judge_on_day(&t, 29), CERTIFICATE_FRESH);
    assert_int_equal(judge_on_day(&t, 30), CERTIFICATE_DUE);
    assert_int_equal(judge_on_day(&t, 5000), CERTIFICATE_DUE);
    assert_int_equal(judge_on_day(&t, -1), CERTIFICATE_FRESH);
    assert_int_equal(judge_on_day(&t, -31), CERTIFICATE_DUE);

    t.order.lifetime = 7 * DAY;
    assert_int_equal(judge_on_day(&t, 0), CERTIFICATE_DUE);
    t.order.lifetime = 90 * DAY;
    t.names.count--;
    assert_int_equal(judge_on_day(&t, 0), CERTIFICATE_DUE);
    t.names.count++;
    strlist_add(&t.names, "10.0.0.2");
    assert_int_equal(judge_on_day(&t, 0), CERTIFICATE_DUE);
}

TEST(a_certificate_is_foreign_to_another_holder_authority_or_key) {
    auto_trial Trial t;
    auto_trial Trial other;

    trial_begin(&t);
    trial_begin(&other);
    const KeyPair mixed = { t.issued.certificate, other.issued.key };
    assert_int_equal(certificate_judge(&other.authority, &t.order, t.now, &t.issued), CERTIFICATE_FOREIGN);
    assert_int_equal(certificate_judge(&t.authority, &t.order, t.now, &mixed), CERTIFICATE_FOREIGN);
    assert_int_equal(certificate_judge(&t.authority, &t.order, t.now, &(KeyPair){ 0 }), CERTIFICATE_FOREIGN);
    t.order.holder = "node2";
    assert_int_equal(judge_on_day(&t, 0), CERTIFICATE_FOREIGN);

    const KeyPair wrong_key = { t.authority.certificate, other.authority.key };
    assert_true(certificate_issue(&wrong_key, &t.order, t.now, &t.issued, &t.err) < 0);
    assert_true(certificate_issue(&other.issued, &t.order, t.now, &t.issued, &t.err) < 0);
    assert_contains(t.err.text, "is no CA's");
}

TEST(a_certificate_ends_with_its_authority_and_is_not_renewed_in_vain) {
    auto_trial Trial t;

    trial_begin(&t);
    time_t end = certificate_expiry(t.authority.certificate, t.issued.certificate).authority;
    t.now = end - DAY_SECONDS;
    assert_int_equal(certificate_issue(&t.authority, &t.order, t.now, &t.issued, &t.err), 0);
    assert_int_equal(certificate_expiry(NULL, t.issued.certificate).certificate, end);
    assert_int_equal(judge_on_day(&t, 0), CERTIFICATE_FRESH);
    assert_int_equal(certificate_issue(&t.authority, &t.order, end, &t.issued, &t.err), -EKEYEXPIRED);
}

TEST(a_name_stays_one_name) {
    const char *const bad[] = { "",   "a,IP:10.0.0.9", "a b",        "a:2379", "*", "a.*.b",
                                ".a", "a..b",          "10.0.0.256", "a.",     "-a" };
    auto_trial Trial t;

    for (size_t i = 0; i < ELEMENTS(bad); i++)
        assert_false(certificate_name_is_valid(bad[i]));
    trial_begin(&t);
    strlist_add(&t.names, bad[1]);
    assert_true(certificate_issue(&t.authority, &t.order, t.now, &t.issued, &t.err) < 0);
}

static bool key_survives(Trial *t, const CertificateFiles *files, bool in_use) {
    auto_free char *before = file_read_line(files->key);

    assert_int_equal(certificate_keep_fresh(&t->authority, &t->order, files, in_use, &t->err), 1);
    assert_int_equal(certificate_keep_fresh(&t->authority, &t->order, files, in_use, &t->err), 0);
    assert_int_equal(certificate_files_check(files, "10.0.0.1", &t->err), 0);
    auto_free char *after = file_read_line(files->key);
    return str_eq(before, after);
}

static void the_key_changes_only_with_its_holder_and_never_in_use(void **state) {
    auto_certificate_files CertificateFiles files = certificate_files_in(*state, "member");
    auto_trial Trial t;

    trial_begin(&t);
    assert_false(key_survives(&t, &files, true));
    t.order.lifetime = DAY;
    assert_true(key_survives(&t, &files, false));
    t.order.holder = "node2";
    assert_true(key_survives(&t, &files, true));
    t.order.holder = "node3";
    assert_false(key_survives(&t, &files, false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_certificate_is_due_after_a_third_of_its_life_or_a_change_of_order),
        cmocka_unit_test(a_certificate_is_foreign_to_another_holder_authority_or_key),
        cmocka_unit_test(a_certificate_ends_with_its_authority_and_is_not_renewed_in_vain),
        cmocka_unit_test(a_name_stays_one_name),
        scratch_test(the_key_changes_only_with_its_holder_and_never_in_use),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
