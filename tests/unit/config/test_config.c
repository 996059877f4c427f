#include "unit.h"

#include "engine/etcd/config.h"
#include "steps/config/sources.h"

#define CLUSTER "[Cluster]\nType=etcd\nName=prod\n"

static Sources sources_of(const char *first, const char *second) {
    Sources sources = { 0 };
    Error err;

    assert_int_equal(sources_add(&sources, "a.conf", first, strlen(first), &err), 0);
    if (second)
        assert_int_equal(sources_add(&sources, "b.conf", second, strlen(second), &err), 0);
    return sources;
}

static Config *accepted(const char *first, const char *second) {
    auto_sources Sources sources = sources_of(first, second);
    Config *config = NULL;
    Error err;

    if (sources_check(&sources, &config, &err) < 0)
        fail_msg("%s", err.text);
    return config;
}

TEST(defaults_fill_what_is_not_written) {
    auto_config Config *config = accepted(CLUSTER, NULL);

    assert_int_equal(config->cluster.size, 1);
    assert_int_equal(config->node.timeout, 15 * MINUTE);
    assert_string_equal(etcd_config(config)->tls, "auto");
    assert_string_equal(etcd_config(config)->data_directory, "/var/lib/etcd/data");
}

TEST(a_later_source_replaces_a_key_and_an_empty_value_resets_it) {
    auto_config Config *config =
        accepted("[Node]\nTimeout=1min\nId=a\nRequire=a.service\nRequire=b.service\n",
                 "[Node]\nTimeout=\nId=b\nRequire=c.service, d.mount\nRequire=e.target");
    auto_free char *units = strlist_join(&config->node.require, " ");

    assert_int_equal(config->node.timeout, 15 * MINUTE);
    assert_string_equal(config->node.id, "b");
    assert_string_equal(units, "c.service d.mount e.target");
}

TEST(files_read_the_same_however_they_were_saved) {
    const char *const spellings[] = {
        "[Cluster]\r\nType=etcd\r\nName=prod\r\n",
        "[Cluster]\rType=etcd\nName=prod",
        "\xef\xbb\xbf[Cluster]\nType=etcd\nName=prod\n",
        "; note\n\n  [ Cluster ]  \n\tType = etcd \n  # note\nName=\\\n  prod\n",
    };
    auto_config Config *plain = accepted(CLUSTER, NULL);
    auto_free char *expected = config_print(plain, true);

    for (size_t i = 0; i < ELEMENTS(spellings); i++) {
        auto_config Config *config = accepted(spellings[i], NULL);
        auto_free char *printed = config_print(config, true);
        assert_string_equal(printed, expected);
    }
}

TEST(a_command_is_split_into_words_and_nothing_more) {
    auto_config Config *config =
        accepted("[Signal]\nType=command\nCommand=/bin/echo \"a b\" 'c\\d' e\\ f $HOME;x \"\" # g\n", NULL);
    auto_free char *words = strlist_join(&config->signals.items[0].command, "|");

    assert_string_equal(words, "/bin/echo|a b|c\\d|e f|$HOME;x||#|g");
}

TEST(each_mistake_is_named_with_its_line_and_its_fix) {
    const char *const cases[][2] = {
        { CLUSTER "Szie=3", "a.conf:4: unknown key Szie= in [Cluster]; the nearest valid key is Size=" },
        { CLUSTER "store=x", "the nearest valid key is Store=" },
        { CLUSTER "TLS=off", "TLS= belongs in [Etcd]" },
        { "[Clutser]", "a.conf:1: unknown section [Clutser]; the nearest valid section is [Cluster]" },
        { "Size=3", "a.conf:1: Size= stands before any section" },
        { "[Cluster\n", "a.conf:1: a section header is [Name]" },
        { "[Volume]\n", "[Volume] needs a name" },
        { "[Node x]\n", "[Node] takes no name" },
        { "\n[Cluster]\nType=etcd\n", "a.conf:2: [Cluster] needs Name=" },
        { "[Cluster]\nType=ectd\nName=a", "a.conf:2: Type=ectd: unknown value; use one of: etcd" },
        { CLUSTER "Size: 3", "a.conf:4: expected Key=value, [Section] or a # comment; write =" },
        { CLUSTER "Size=three", "a.conf:4: Size=three: expected a whole number from 1 to 15" },
        { CLUSTER "Size=3 # voters", "a comment must stand on its own line" },
        { CLUSTER "Store=\"s3://a/b\"", "write the value without quotes" },
        { CLUSTER "Name=again", "a.conf:4: Name= was already set on line 3" },
        { CLUSTER "Size=3", "a.conf:1: a cluster of several nodes needs Store=" },
        { CLUSTER "Store=ftp://x", "a.conf:4: Store=" },
        { CLUSTER "Role=worker", "a.conf:4: Role=worker: etcd has only voters" },
        { CLUSTER "ReadyWhen=ful", "(did you mean full?)" },
        { CLUSTER "Peers=10.0.0.256", "a.conf:4: Peers=" },
        { CLUSTER "Size=\xc2\xa0"
                  "1",
          "column 6 holds the invisible or invalid byte \\xc2" },
        { CLUSTER "[Etcd]\nOption=force-new-cluster=true",
          "a.conf:5: Option=force-new-cluster: muster manages" },
        { CLUSTER "[Etcd]\nOption=--debug=true", "without its dashes" },
        { CLUSTER "[Etcd]\nDataDirectory=/a/../b", "an absolute path without" },
        { CLUSTER "[Etcd]\nPeerPort=2379", "a.conf:5: ClientPort= and PeerPort= must differ" },
        { CLUSTER "[Volume a]\nDevice=serial:a\nWhere=/var/lib/etcd\nRequired=no", "a.conf:7: Required=no" },
        { "[Etcd]\nTLS=off", "a.conf:1: [Etcd] has no effect without Type=etcd" },
        { "[Node]\nAddress=169.254.1.1", "peers cannot reach" },
        { "[Node]\nAddress=10.0.0.0/33", "expected an address" },
        { "[Node]\nTimeout=soon", "expected a time such as" },
        { "[Node]\nRequire=docker", "docker is not a full unit name" },
        { "[Node]\nId=../x", "expected up to 64 letters" },
        { "[Node]\nRequireConfig=yes", "a.conf:2: RequireConfig=yes, but no volume" },
        { "[Signal]\nType=command\nCommand=/bin/echo \"a", "quote is never closed" },
    };

    for (size_t i = 0; i < ELEMENTS(cases); i++) {
        auto_sources Sources sources = sources_of(cases[i][0], NULL);
        Config *config = NULL;
        Error err;
        if (sources_check(&sources, &config, &err) >= 0)
            fail_msg("accepted: %s", cases[i][0]);
        assert_contains(err.text, cases[i][1]);
        assert_true(err.permanent);
    }
}

TEST(a_secret_is_shown_neither_in_an_error_nor_in_print) {
    auto_sources Sources sources = sources_of("[Signal]\nType=webhook\nURL=htps://host/hunter2", NULL);
    auto_config Config *config = accepted(
        "[Signal]\nType=webhook\nURL=https://host/hunter2\n[Signal b]\nType=command\nCommand=/bin/x hunter2",
        NULL);
    auto_free char *printed = config_print(config, false);
    Config *refused = NULL;
    Error err;

    assert_true(sources_check(&sources, &refused, &err) < 0);
    assert_null(strstr(err.text, "hunter2"));
    assert_null(strstr(printed, "hunter2"));
    assert_contains(printed, "URL=(hidden)");
}

TEST(the_signal_is_salvaged_from_a_faulty_configuration) {
    auto_sources Sources sources = sources_of(
        "[Volume a]\nDevise=x\n[Signal]\nType=webhook\nURL=http://host/\n[Signl b\nURL=http://wrong/\n",
        NULL);
    auto_config Config *config = config_salvage(&sources);

    assert_int_equal(config->volumes.count, 0);
    assert_int_equal(config->signals.count, 1);
    assert_string_equal(config->signals.items[0].url, "http://host/");
}

TEST(long_lines_and_too_many_sections_are_refused) {
    auto_buffer Buffer line = { 0 };
    auto_buffer Buffer sections = { 0 };
    Config *config = NULL;
    Error err;

    buffer_printf(&line, "[Node]\nId=%09000d", 1);
    for (int i = 0; i < 100; i++)
        buffer_printf(&sections, "[Signal s%d]\n", i);

    auto_sources Sources first = sources_of(line.data, NULL);
    assert_true(config_parse(&first, &config, &err) < 0);
    assert_contains(err.text, "a.conf:2: the line is longer than the limit of 8 KiB");
    auto_sources Sources second = sources_of(sections.data, NULL);
    assert_true(config_parse(&second, &config, &err) < 0);
    assert_contains(err.text, "at most 64 sections");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_fill_what_is_not_written),
        cmocka_unit_test(a_later_source_replaces_a_key_and_an_empty_value_resets_it),
        cmocka_unit_test(files_read_the_same_however_they_were_saved),
        cmocka_unit_test(a_command_is_split_into_words_and_nothing_more),
        cmocka_unit_test(each_mistake_is_named_with_its_line_and_its_fix),
        cmocka_unit_test(a_secret_is_shown_neither_in_an_error_nor_in_print),
        cmocka_unit_test(the_signal_is_salvaged_from_a_faulty_configuration),
        cmocka_unit_test(long_lines_and_too_many_sections_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
