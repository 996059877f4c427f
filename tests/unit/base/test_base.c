#include "unit.h"

#include "base/backoff.h"
#include "base/files.h"
#include "io/http.h"
#include "io/json.h"
#include "io/process.h"

TEST(an_error_reads_as_one_causal_sentence) {
    Error err;

    errno = ENOENT;
    int r = error_errno(&err, "open %s", "/dev/vdb");
    assert_int_equal(error_wrap(&err, r, "volume data"), -ENOENT);
    assert_string_equal(err.text, "volume data: open /dev/vdb: No such file or directory");
    assert_false(err.permanent);
}

TEST(unprintable_bytes_are_made_visible) {
    auto_free char *shown = str_visible("caf\xc3\xa9\r\x1b\xff\xc2\xa0\xe2\x80");

    assert_string_equal(shown, "caf\xc3\xa9\\x0d\\x1b\\xff\\xc2\\xa0\\xe2\\x80");
}

TEST(numbers_do_not_wrap) {
    uint64_t number = 0;

    assert_true(str_to_u64("18446744073709551615", &number));
    assert_true(number == UINT64_MAX);
    assert_false(str_to_u64("18446744073709551616", &number));
    assert_false(str_to_u64("-1", &number));
    assert_false(str_to_u64("", &number));
}

TEST(durations_are_read_as_systemd_reads_them) {
    const char *const wrong[] = { "",   "s",   "5 parsecs", "-1s", "1e3", "1.2.3s", "1h 30", "99999999999w",
                                  "3M", "P3M", "P1Y",       "P",   "PT",  "P15",    "P1DT",  "PT1HT1M" };
    Usec span = 0;

    assert_true(duration_parse("90", &span) && span == 90 * SECOND);
    assert_true(duration_parse("1h 30min", &span) && span == 90 * MINUTE);
    assert_true(duration_parse("1H 30 Mins", &span) && span == 90 * MINUTE);
    assert_true(duration_parse("PT15M", &span) && span == 15 * MINUTE);
    assert_true(duration_parse("P1DT1H0.5S", &span) && span == 25 * HOUR + 500 * MSEC);
    assert_true(duration_parse("1.5 s", &span) && span == 1500 * MSEC);
    for (size_t i = 0; i < ELEMENTS(wrong); i++)
        assert_false(duration_parse(wrong[i], &span));
    assert_string_equal(duration_text(15 * MINUTE).text, "15min");
    assert_string_equal(duration_text(61 * SECOND).text, "1min 1s");
}

TEST(a_backoff_grows_to_its_limit) {
    Backoff backoff = { .first = 10 * MSEC, .longest = SECOND };

    assert_in_range(backoff_next(&backoff), 5 * MSEC, 10 * MSEC);
    for (int i = 0; i < 30; i++)
        assert_in_range(backoff_next(&backoff), 5 * MSEC, SECOND);
    assert_in_range(backoff_next(&backoff), SECOND / 2, SECOND);
}

TEST(paths_are_compared_by_whole_names) {
    assert_true(path_within("/var/lib/etcd/data", "/var/lib/etcd"));
    assert_true(path_within("/var", "/"));
    assert_false(path_within("/var/lib/etcd2", "/var/lib/etcd"));
}

TEST(an_endless_file_stops_at_the_limit) {
    auto_buffer Buffer text = { 0 };
    Error err;

    assert_int_equal(file_read("/dev/zero", 16 * KIB, &text, &err), -EFBIG);
    assert_contains(err.text, "16 KiB");
}

TEST(json_is_parsed_strictly) {
    const char *const wrong[] = { "", "{", "{} x", "[1,]", "{\"a\":\"\xff\"}" };
    json_object *value = NULL;
    Error err;

    for (size_t i = 0; i < ELEMENTS(wrong); i++)
        assert_int_equal(json_parse(wrong[i], strlen(wrong[i]), &value, &err), -EBADMSG);
}

TEST(a_url_is_logged_without_its_secrets) {
    auto_free char *origin = url_origin("https://user:password@hooks.example:8443/token?sig=1");

    assert_string_equal(origin, "https://hooks.example:8443");
}

TEST(a_url_needs_a_host_and_a_sound_port) {
    const char *const sound[] = { "http://a", "https://a.example:65535/x?y#z", "http://[fd00::1]:80/",
                                  "http://u:p@10.0.0.1?next=a@b" };
    const char *const unsound[] = { "ftp://a",     "http://",    "http:///a",      "http://a:",
                                    "http://a:0",  "http://a:b", "http://a:65536", "http://[a]",
                                    "http://[::1", "http://a b", "http://u@",      "http://u@p@a" };

    for (size_t i = 0; i < ELEMENTS(sound); i++)
        assert_true(url_is_http(sound[i]));
    for (size_t i = 0; i < ELEMENTS(unsound); i++)
        assert_false(url_is_http(unsound[i]));
}

TEST(a_failed_program_is_quoted) {
    const char *argv[] = { "ls", "/no/such/file", NULL };
    Error err;

    assert_int_equal(process_check(&(Command){ .argv = argv }, &err), -EIO);
    assert_contains(err.text, "ls exited with status 2");
    assert_contains(err.text, "/no/such/file");
}

TEST(a_program_is_stopped_at_its_time_limit) {
    const char *argv[] = { "sleep", "600", NULL };
    Error err;

    assert_int_equal(process_check(&(Command){ .argv = argv, .timeout = 50 * MSEC }, &err), -ETIMEDOUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_reads_as_one_causal_sentence),
        cmocka_unit_test(unprintable_bytes_are_made_visible),
        cmocka_unit_test(numbers_do_not_wrap),
        cmocka_unit_test(durations_are_read_as_systemd_reads_them),
        cmocka_unit_test(a_backoff_grows_to_its_limit),
        cmocka_unit_test(paths_are_compared_by_whole_names),
        cmocka_unit_test(an_endless_file_stops_at_the_limit),
        cmocka_unit_test(json_is_parsed_strictly),
        cmocka_unit_test(a_url_is_logged_without_its_secrets),
        cmocka_unit_test(a_url_needs_a_host_and_a_sound_port),
        cmocka_unit_test(a_failed_program_is_quoted),
        cmocka_unit_test(a_program_is_stopped_at_its_time_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
