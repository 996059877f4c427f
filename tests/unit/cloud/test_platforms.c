#include "unit.h"

#include "cloud/gce/platform.h"
#include "cloud/openstack.h"
#include "store/store.h"

TEST(only_googles_own_dmi_strings_mean_gce) {
    assert_true(cloud_gce.detect(&(Dmi){ .product_name = "Google Compute Engine", .product_serial = NULL }));
    assert_true(cloud_gce.detect(&(Dmi){ .product_name = NULL, .product_serial = "GoogleCloud-0123ABCD" }));
    assert_false(cloud_gce.detect(&(Dmi){ .product_name = "Google Pixelbook", .product_serial = "Google" }));
    assert_false(cloud_gce.detect(&(Dmi){ .product_name = NULL, .product_serial = NULL }));
}

TEST(only_known_dmi_strings_mean_openstack) {
    assert_true(
        cloud_openstack.detect(&(Dmi){ .product_name = "OpenStack Nova", .chassis_asset_tag = NULL }));
    assert_true(
        cloud_openstack.detect(&(Dmi){ .product_name = "OpenStack Compute", .chassis_asset_tag = "" }));
    assert_true(cloud_openstack.detect(
        &(Dmi){ .product_name = "Standard PC", .chassis_asset_tag = "OpenTelekomCloud" }));
    assert_false(cloud_openstack.detect(
        &(Dmi){ .product_name = "Standard PC (Q35 + ICH9, 2009)", .chassis_asset_tag = "OpenStack" }));
    assert_false(cloud_openstack.detect(&(Dmi){ .product_name = NULL, .chassis_asset_tag = NULL }));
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
