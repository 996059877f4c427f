#include "unit.h"

#include <signal.h>
#include <stdio.h>

#include "io/child.h"

static int fail_with_value(UNUSED void *argument, uint64_t *ret_value, Error *err) {
    *ret_value = 7;
    return error_permanent(err, -ENOSPC, "the disk is full");
}

static int die(UNUSED void *argument, UNUSED uint64_t *ret_value, UNUSED Error *err) {
    return raise(SIGKILL);
}

static int print_and_exit(const void *text) {
    (void) fputs(text, stdout);
    return 3;
}

static int hang(UNUSED const void *argument) {
    return pause();
}

TEST(a_childs_result_value_and_error_come_back) {
    Child child = { 0 };
    uint64_t value = 0;
    Error err;

    assert_int_equal(child_start(&child, fail_with_value, NULL, FOREVER, &err), 0);
    assert_true(clock_wait_readable(child.ended, FOREVER) && child_has_ended(&child));
    assert_int_equal(child_finish(&child, &value, NULL, &err), -ENOSPC);
    assert_true(value == 7 && err.permanent && !child_is_started(&child));
    assert_string_equal(err.text, "the disk is full");
}

TEST(a_child_that_dies_has_not_succeeded) {
    Child child = { 0 };
    Error err;

    assert_int_equal(child_start(&child, die, NULL, HOUR, &err), 0);
    assert_int_equal(child_finish(&child, NULL, NULL, &err), -EINTR);
    assert_contains(err.text, "SIGKILL");
}

TEST(output_and_exit_status_are_kept) {
    auto_buffer Buffer output = { 0 };

    assert_int_equal(child_run(print_and_exit, "hello", HOUR, &output, &(Error){ 0 }), 3);
    assert_string_equal(buffer_text(&output), "hello");
}

TEST(a_child_that_hangs_is_given_up_at_its_deadline) {
    assert_int_equal(child_run(hang, NULL, 10 * MSEC, NULL, &(Error){ 0 }), -ETIMEDOUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_childs_result_value_and_error_come_back),
        cmocka_unit_test(a_child_that_dies_has_not_succeeded),
        cmocka_unit_test(output_and_exit_status_are_kept),
        cmocka_unit_test(a_child_that_hangs_is_given_up_at_its_deadline),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
