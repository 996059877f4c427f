#include "unit.h"

#include "base/redact.h"

static void expect(const char *text, const char *wanted) {
    auto_strlist StrList known = { 0 };

    strlist_split(&known, "https://hooks.example/T0/s3cret /T0/s3cret short", " ");
    auto_free char *result = redact(text, &known);
    assert_string_equal(result, wanted);
}

TEST(secrets_are_hidden) {
    static const char *const cases[][2] = {
        { "POST https://hooks.example/T0/s3cret failed", "POST (hidden) failed" },
        { "404 for /T0/s3cret", "404 for (hidden)" },
        { "a\n-----BEGIN EC PRIVATE KEY-----\nMHcC\nAQ==\n-----END EC PRIVATE KEY-----\nb",
          "a\n(hidden)\nb" },
        { "{\"k\":\"-----BEGIN PRIVATE KEY-----\\nMI\\n-----END PRIVATE KEY-----\\n\"}",
          "{\"k\":\"(hidden)\\n\"}" },
        { "-----BEGIN PRIVATE KEY-----\\nMIG\nnext", "(hidden)\nnext" },
        { "join SWMTKN-1-0a1b-2c3d 10.0.0.1", "join (hidden) 10.0.0.1" },
        { "unlock with SWMKEY-1-ab+/c=", "unlock with (hidden)" },
        { "key AKIA0123456789ABCDEF.", "key (hidden)." },
        { "is wJalr/XUtnFEMI+K7MDENGbPxRfiCY0123456789 ok", "is (hidden) ok" },
        { "s3://name:pass/word@bucket/x y@z", "s3://(hidden)@bucket/x y@z" },
        { "GET https://h/p?X-Amz-Date=1&b=2 failed", "GET https://h/p?(hidden) failed" },
        { "Option=auth-token=jwt,ttl=5m\nA=b", "Option=auth-token=(hidden)\nA=b" },
        { "{\"SecretAccessKey\" : \"a b\", \"n\": 1}", "{\"SecretAccessKey\" : \"(hidden)\", \"n\": 1}" },
        { "{\\\"password\\\":\\\"a b\\\"}", "{\\\"password\\\":\\\"(hidden)\"}" },
        { "aws_secret_access_key = abc", "aws_secret_access_key = (hidden)" },
        { "Authorization: Bearer abc\nHost: h", "Authorization: (hidden)\nHost: h" },
        { "Proxy-Authorization: Basic dTpw", "Proxy-Authorization: (hidden)" },
    };

    for (size_t i = 0; i < ELEMENTS(cases); i++)
        expect(cases[i][0], cases[i][1]);
}

TEST(evidence_is_kept) {
    static const char *const texts[] = {
        "",
        "a short word, and did you mean Timeout?",
        "generation 6f0c1d5be2a7458fa3b1c94e07d25a116f0c1d5be2a7458fa3b1c94e07d25a11",
        "s3:GetObject on s3://acme/prod/secrets/voters/1.json: AccessDenied",
        "/var/lib/etcd/data/muster/set-aside/20260101T000000Z-1a2b/member.key",
        "the token expired; key_file=/etc/a.key\n\n{\"token\":\"\"}",
        "-----BEGIN CERTIFICATE-----",
    };

    for (size_t i = 0; i < ELEMENTS(texts); i++)
        expect(texts[i], texts[i]);
}

TEST(a_log_cannot_steer_the_terminal) {
    expect("\x1b[2Jone\r\ntwo\xff", "\\x1b[2Jone\\x0d\ntwo\\xff");
}

TEST(text_may_end_anywhere) {
    static const char text[] = "a://b@c?d=e \\\"token\\\": \\\"f -----BEGIN PRIVATE KEY-----x-----END Y-----";

    for (size_t size = 0; size < sizeof(text); size++) {
        auto_free char *start = str_ndup(text, size);
        auto_free char *result = redact(start, &(StrList){ 0 });
        assert_null(strstr(result, "b@"));
        assert_null(strstr(result, "\"f"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_hidden),
        cmocka_unit_test(evidence_is_kept),
        cmocka_unit_test(a_log_cannot_steer_the_terminal),
        cmocka_unit_test(text_may_end_anywhere),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
