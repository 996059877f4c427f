#include "unit.h"

#include "cloud/azure/environment.h"
#include "cloud/throttle.h"

static int deny(Throttle *throttle, Error *err) {
    return throttle_record(throttle, "read", "a", &(HttpReply){ .status = 403 }, CALL_DENIED, err);
}

TEST(a_denial_is_permanent_only_once_the_patience_is_over) {
    CLEANUP(throttle_clear) Throttle patient = { MSEC, AZURE_DENIAL_PATIENCE };
    CLEANUP(throttle_clear) Throttle brief = { MSEC, MSEC };
    Error err = { .text = "denied" };

    assert_int_equal(deny(&patient, &err), -EACCES);
    assert_false(err.permanent);
    assert_true(patient.denial_patience >= 10 * MINUTE); /* what Microsoft allows a new role */

    assert_int_equal(deny(&brief, &err), -EACCES);
    clock_sleep(2 * MSEC);
    assert_int_equal(deny(&brief, &err), -EACCES);
    assert_true(err.permanent);
}

TEST(a_pause_holds_for_its_own_action_alone) {
    CLEANUP(throttle_clear) Throttle throttle = { MSEC, HOUR };
    auto_reply HttpReply reply = { .status = 429 };
    Error err = { .text = "slow down" }, again;

    strlist_add(&reply.headers, "Retry-After: 600");
    assert_int_equal(throttle_record(&throttle, "read", "a", &reply, CALL_THROTTLED, &err), -EBUSY);
    assert_int_equal(throttle_admit(&throttle, "read", &again), -EBUSY);
    assert_string_equal(again.text, err.text);
    assert_int_equal(throttle_admit(&throttle, "write", &again), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_denial_is_permanent_only_once_the_patience_is_over),
        cmocka_unit_test(a_pause_holds_for_its_own_action_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
