#include "unit.h"

#include "cloud/gce/platform.h"
#include "cloud/openstack.h"
#include "store/store.h"

TEST(only_googles_own_dmi_strings_mean_gce) {
    assert_true(gce_dmi_matches("Google Compute Engine", NULL));
    assert_true(gce_dmi_matches(NULL, "GoogleCloud-0123ABCD"));
    assert_false(gce_dmi_matches("Google Pixelbook", "Google"));
    assert_false(gce_dmi_matches(NULL, NULL));
}

TEST(only_known_dmi_strings_mean_openstack) {
    assert_true(openstack_dmi_matches("OpenStack Nova", NULL));
    assert_true(openstack_dmi_matches("OpenStack Compute", ""));
    assert_true(openstack_dmi_matches("Standard PC", "OpenTelekomCloud"));
    assert_false(openstack_dmi_matches("Standard PC (Q35 + ICH9, 2009)", "OpenStack"));
    assert_false(openstack_dmi_matches(NULL, NULL));
}

TEST(a_gs_url_is_a_bucket_and_a_prefix) {
    const char *const bad[] = { "gs://",       "gs://ab",    "gs://Acme/x",
                                "gs://acme?x", "gs://-acme", "gs://acme/../x" };
    Error err;

    assert_int_equal(store_check_url("gs://acme_prod.example.com/a/b/", &err), 0);
    for (size_t i = 0; i < ELEMENTS(bad); i++) {
        assert_int_equal(store_check_url(bad[i], &err), -EINVAL);
        assert_contains(err.text, "gs://BUCKET/PREFIX");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_googles_own_dmi_strings_mean_gce),
        cmocka_unit_test(only_known_dmi_strings_mean_openstack),
        cmocka_unit_test(a_gs_url_is_a_bucket_and_a_prefix),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
