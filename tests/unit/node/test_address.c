#include "unit.h"

#include "node/address.h"

static LocalAddress addresses[] = {
    { "lo", "127.0.0.1" }, { "docker0", "172.17.0.1" }, { "eth0", "10.0.0.5" },    { "eth0", "fd00::5" },
    { "eth0", "fe80::1" }, { "eth1", "192.168.1.5" },   { "eth2", "169.254.3.3" }, { "eth3", "198.51.100.7" },
};

static int choose(const char *default_source, const char *setting, const char *from_platform,
                  ChosenAddress *ret, Error *err) {
    Network network = { addresses, ELEMENTS(addresses) };

    STR_COPY(network.default_source, default_source);
    return address_choose(&network, setting, from_platform, ret, err);
}

TEST(the_rule_gives_one_answer) {
    const char *const cases[][4] = {
        /* default route's source, Address=, the platform's word, the answer */
        { "10.0.0.5", NULL, NULL, "10.0.0.5" },
        { "10.0.0.5", NULL, "192.168.1.5", "192.168.1.5" },
        { "10.0.0.5", "eth1", "10.0.0.5", "192.168.1.5" },
        { "", "eth0", NULL, "10.0.0.5" },
        { "", "192.168.0.0/16", NULL, "192.168.1.5" },
        { "", "fd00::/8", NULL, "fd00::5" },
        { "", "fd00:0::0005", NULL, "fd00::5" },
        { "", "127.0.0.9", NULL, "127.0.0.9" },
    };

    for (size_t i = 0; i < ELEMENTS(cases); i++) {
        ChosenAddress chosen;
        Error err;
        assert_int_equal(choose(cases[i][0], cases[i][1], cases[i][2], &chosen, &err), 0);
        assert_string_equal(chosen.text, cases[i][3]);
        assert_true(chosen.local);
    }
}

TEST(no_other_address_is_taken_in_place_of_the_wanted_one) {
    const char *const cases[][4] = {
        { "198.51.100.7", NULL, NULL, "set Address=" },
        { "172.17.0.1", NULL, NULL, "set Address=" },
        { "", NULL, NULL, "set Address=" },
        { "10.0.0.5", NULL, "10.9.9.9", "waiting for the platform's address 10.9.9.9" },
        { "10.0.0.5", "eth2", NULL, "waiting for an address that fits" },
        { "10.0.0.5", "172.16.0.0/12", NULL, "waiting for an address that fits" },
        { "10.0.0.5", "0.0.0.0/0", NULL, "fits several addresses" },
    };

    for (size_t i = 0; i < ELEMENTS(cases); i++) {
        ChosenAddress chosen;
        Error err;
        assert_true(choose(cases[i][0], cases[i][1], cases[i][2], &chosen, &err) < 0);
        assert_contains(err.text, cases[i][3]);
        assert_contains(err.text,
                        "has 10.0.0.5 on eth0, fd00::5 on eth0, 192.168.1.5 on eth1, 198.51.100.7 on eth3");
    }
}

TEST(an_address_on_no_interface_is_marked) {
    ChosenAddress chosen;
    Error err;

    assert_int_equal(choose("10.0.0.5", "203.0.113.9", NULL, &chosen, &err), 0);
    assert_false(chosen.local);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rule_gives_one_answer),
        cmocka_unit_test(no_other_address_is_taken_in_place_of_the_wanted_one),
        cmocka_unit_test(an_address_on_no_interface_is_marked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
