#include "unit.h"

#include <arpa/inet.h>
#include <net/if.h>

#include "cloud/gce/platform.h"
#include "cloud/openstack.h"
#include "io/http.h"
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

TEST(openstack_has_a_metadata_server_on_each_ipv6_link) {
    struct sockaddr_in6 local = { .sin6_family = AF_INET6 }, global = local,
                        ipv4 = { .sin6_family = AF_INET };
    char first[] = "ens3", second[] = "ens4", third[] = "ens5";
    auto_strlist StrList servers = { 0 };

    assert_int_equal(inet_pton(AF_INET6, "fe80::1", &local.sin6_addr), 1);
    assert_int_equal(inet_pton(AF_INET6, "2001:db8::1", &global.sin6_addr), 1);
    struct ifaddrs addresses[] = {
        { &addresses[1], first, IFF_UP, NULL },
        { &addresses[2], second, IFF_UP, (struct sockaddr *) &ipv4 },
        { &addresses[3], second, IFF_UP, (struct sockaddr *) &global },
        { &addresses[4], third, 0, (struct sockaddr *) &local },
        { &addresses[5], first, IFF_UP, (struct sockaddr *) &local },
        { NULL, first, IFF_UP, (struct sockaddr *) &local },
    };
    openstack_add_link_local_servers(addresses, &servers);
    assert_int_equal(servers.count, 1);
    assert_string_equal(servers.items[0], "http://[fe80::a9fe:a9fe%25ens3]");
    assert_true(url_is_http(servers.items[0]));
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
        cmocka_unit_test(openstack_has_a_metadata_server_on_each_ipv6_link),
        cmocka_unit_test(a_gs_url_is_a_bucket_and_a_prefix),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
