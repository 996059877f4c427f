#include "unit.h"

#include "config/value.h"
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

#define NOMAD "[Cluster]\nType=nomad\nName=a\nStore=s3://acme/a\n"
#define SWARM "[Cluster]\nType=swarm\nName=a\nStore=s3://acme/a\n"
#define KUBERNETES "[Cluster]\nType=kubernetes\nName=a\n"
#define VOLUME "[Volume a]\nWhere=/srv/a\n"

TEST(what_has_one_meaning_reads_as_the_clean_file_does) {
    const char *const cases[][2] = {
        { "[cluster]\nTYPE=Etcd\nname=prod", CLUSTER },
        { "[Cluster]\nType: etcd\nName :\t'prod'", CLUSTER },
        { "[Cluster]\nType=\"etcd\"\nName=“prod”\nSize=\"\"", CLUSTER },
        { CLUSTER "Store=S3://acme/Prod\nReadyWhen=FULL", CLUSTER "Store=s3://acme/Prod\nReadyWhen=full" },
        { CLUSTER "Store=None\nPeers=\"10.0.0.1 10.0.0.2\"", CLUSTER "Store=none\nPeers=10.0.0.1 10.0.0.2" },
        { NOMAD "Peers=\"10.0.0.1\", 'DNS:a.Example', Tag:Role=\"Db\" Group",
          NOMAD "Peers=10.0.0.1, dns:a.Example, tag:Role=Db group" },
        { CLUSTER "[ETCD]\ntls=No\nSnapshotEvery=Never", CLUSTER "[Etcd]\nTLS=off\nSnapshotEvery=never" },
        { CLUSTER "[Etcd]\nOption=quota-backend-bytes=\"4294967296\"",
          CLUSTER "[Etcd]\nOption=quota-backend-bytes=4294967296" },
        { CLUSTER "[Etcd]\nOption: 'log-level=\"warn\"'", CLUSTER "[Etcd]\nOption=log-level=warn" },
        { "[volume \"a\"]\nWhere='/srv/a'\nType=XFS\nDevice=Serial:\"My Disk\"",
          VOLUME "Type=xfs\nDevice=serial:My Disk" },
        { VOLUME "Device=LABEL:'A' \nMkfsOptions=\"-m 0\"", VOLUME "Device=label:A\nMkfsOptions=-m 0" },
        { VOLUME "Raid=RAID1\nDevice=Serial:\"A\" SERIAL:\"B\"\nEncrypt=Key-File:\"/Key\"",
          VOLUME "Raid=1\nDevice=serial:A serial:B\nEncrypt=key-file:/Key" },
        { "[Node]\nPlatform=GCP\n[Signal]\nType=Webhook\nurl=\"HTTPS://Host/A\"",
          "[Node]\nPlatform=gce\n[Signal]\nType=webhook\nURL=https://Host/A" },
        { NOMAD "Role=client", NOMAD "Role=worker" },
        { NOMAD "Role=Server", NOMAD "Role=voter" },
        { SWARM "Role=manager", SWARM "Role=voter" },
        { CLUSTER "Role=member", CLUSTER "Role=voter" },
        { CLUSTER "[Etcd]\nOption=--log-level=\"warn\"", CLUSTER "[Etcd]\nOption=log-level=warn" },
        { "[Cluster]\nType=K8s\nName=a\nRole=master", KUBERNETES "Role=voter" },
        { KUBERNETES "Role=control-plane\n[kubernetes]\nTaint=None",
          KUBERNETES "Role=voter\n[Kubernetes]\nTaint=none" },
    };

    for (size_t i = 0; i < ELEMENTS(cases); i++) {
        auto_config Config *typed = accepted(cases[i][0], NULL);
        auto_config Config *clean = accepted(cases[i][1], NULL);
        auto_free char *printed = config_print(typed, true);
        auto_free char *expected = config_print(clean, true);
        assert_string_equal(printed, expected);
    }
}

TEST(free_text_keeps_its_case_and_its_quotes) {
    const char *const cases[][2] = {
        { VOLUME, "Device=label:Big Data:X's\n" },
        { VOLUME, "Device=/dev/disk/by-id/Some:Disk\n" },
        { NOMAD, "Peers=FD00:AB::1 Node1.Example\n" },
        { SWARM "[Swarm]\n", "Label=zone=\"A\"\n" },
        { CLUSTER "[Etcd]\n", "Option=log-rotation-config-json={\"maxsize\":\"A\"}\n" },
        { "[Signal]\nType=command\n", "Command=\"/opt/My Tools/tell\"\n" },
    };

    for (size_t i = 0; i < ELEMENTS(cases); i++) {
        auto_free char *text = str_printf("%s%s", cases[i][0], cases[i][1]);
        auto_config Config *config = accepted(text, NULL);
        auto_free char *printed = config_print(config, true);
        assert_contains(printed, cases[i][1]);
    }
}

TEST(every_default_is_valid_and_no_two_keys_differ_in_case_alone) {
    FOR_EACH_TABLE (table)
        for (const Key *key = table->keys; key->name; key++) {
            Value value = { 0 };
            assert_true(!key->fallback || value_parse(key, key->fallback, &value, &(Error){ 0 }) == 0);
            strlist_clear(&value.words);
            for (const Key *other = key + 1; other->name; other++)
                assert_true(strcasecmp(key->name, other->name) != 0 ||
                            !str_eq(key_section(table, key), key_section(table, other)));
        }
}

/* The lines of what a review finds, in the order of finding. */
static void assert_review(const char *text, const char *mistakes, const char *warnings) {
    auto_sources Sources sources = sources_of(text, NULL);
    auto_config Config *config = sources_review(&sources);
    const StrList *lists[] = { &config->mistakes, &config->warnings };

    for (size_t i = 0; i < ELEMENTS(lists); i++) {
        auto_strlist StrList lines = { 0 };
        FOR_EACH (finding, lists[i])
            strlist_addf(&lines, "%lu", strtoul(str_after(*finding, "a.conf:"), NULL, 10));
        auto_free char *found = strlist_join(&lines, " ");
        auto_free char *all = strlist_join(lists[i], "\n");
        if (!str_eq(found, i == 0 ? mistakes : warnings))
            fail_msg("%s\ngave:\n%s", text, all);
    }
}

TEST(a_review_finds_every_mistake) {
    assert_review("[Node]\nTimeout=soon\nAddress=169.254.1.1\n"
                  "[Volume a]\nDevice=serial:a\nWhere=/srv/a\nOwner=a:b:c\nMode=99\n"
                  "[Volume b]\nDevice=nonsense\nWhere=/srv/b\n" CLUSTER "Szie=3\nStore=ftp://x\n"
                  "[Etcd]\nPeerPort=2379\n[Signal]\nType=webhok\n",
                  "2 15 3 7 8 10 16 18 20", "");
    assert_review("[Cluster]\nSize=1\n[Volume a]\nWhere=/srv/a", "1 1 3", "");
    assert_review("[Node]\nRequireConfig=yes", "2", "");
}

TEST(a_review_leaves_out_what_only_follows_from_another_mistake) {
    assert_review("[Cluster]\nTpye=etcd\nName=a\n[Etcd]\nTLS=off", "2", "");
    assert_review("[Cluster]\nType=ectd\nName=a\n[Etcd]\nTLS=off", "2", "");
    assert_review("[Clutser]\nType=etcd\nName=a\n[Etcd]\nTLS=off", "1", "");
    assert_review("[Cluster]\nType etcd\nName=a\n[Etcd]\nTLS=off", "2", "");
    assert_review(CLUSTER "Size=3\nStore=ftp://x\n[Etcd]\nTLS=off", "5", "");
    assert_review(VOLUME "Device=serial:a\nRaid=5\nDisks=3", "4", "");
    assert_review("[Volume a]\nDevice=serial:a\nType=swop", "3", "");
    assert_review(
        "[Volume a]\nDevice=x\nWhere=/var/lib/etcd\n[Volume b]\nDevice=serial:b\nWhere=/srv/b\n" CLUSTER, "2",
        "");
    assert_review("#!/bin/sh\nset -e\nx=1\n", "2", "");
}

TEST(a_review_warns_of_what_is_valid_but_hardly_meant) {
    assert_review(SWARM "Size=4\n[Swarm]\nLabel=zone=${zone}\nLabel=rack=\"a\"\nLabel=x={{ x }}", "",
                  "7 8 9 5");
    assert_review("[Signal]\nType=command\nCommand=\"/bin/echo a\"", "", "3");
    assert_review(SWARM "Size=3\n[Signal]\nType=command\nCommand=/bin/sh -c 'echo ${MUSTER_STATUS}'", "", "");
}

TEST(a_value_that_is_near_no_choice_gets_no_guess) {
    const char *const texts[] = { NOMAD "Role=agent", CLUSTER "[Etcd]\nTLS=on", "[Node]\nPlatform=vultr" };

    for (size_t i = 0; i < ELEMENTS(texts); i++) {
        auto_sources Sources sources = sources_of(texts[i], NULL);
        Config *config = NULL;
        Error err;
        assert_true(sources_check(&sources, &config, &err) < 0);
        assert_contains(err.text, "use one of");
        assert_null(strstr(err.text, "did you mean"));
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
        { CLUSTER "TLS=off", "TLS= belongs in [Etcd]" },
        { "[Clutser]", "a.conf:1: unknown section [Clutser]; the nearest valid section is [Cluster]" },
        { "Size=3", "a.conf:1: Size= stands before any section" },
        { "[Cluster\n", "a.conf:1: a section header is [Name]" },
        { "[Volume]\n", "[Volume] needs a name" },
        { "[Node x]\n", "[Node] takes no name" },
        { "\n[Cluster]\nType=etcd\n", "a.conf:2: [Cluster] needs Name=" },
        { "[Cluster]\nType=ectd\nName=a", "a.conf:2: Type=ectd: unknown value; use one of: etcd" },
        { CLUSTER "Size:3", "a.conf:4: expected Key=value, [Section] or a # comment; write =" },
        { CLUSTER "Size=three", "a.conf:4: Size=three: expected a whole number from 1 to 15" },
        { CLUSTER "Size=3 # voters", "a comment must stand on its own line" },
        { CLUSTER "Store=\"s3://a/b", "a quote is never closed" },
        { CLUSTER "Store=\"s3://a\"/b", "quotes must stand round the whole value" },
        { CLUSTER "Store=\"s3://a/b\\\"", "a backslash does not escape a quote" },
        { CLUSTER "Peers=tag:Name=\"my group\"", "an item cannot hold a space or a comma" },
        { CLUSTER "Size=${count}", "Size=${count}: it holds a placeholder that no template has filled in" },
        { CLUSTER "Role=client", "etcd has only voters" },
        { CLUSTER "CertificateLifetime=3M", "M could be minutes or months" },
        { CLUSTER "CertificateLifetime=P3M", "M could be minutes or months" },
        { CLUSTER "name=again", "a.conf:4: Name= was already set on line 3" },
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
        { CLUSTER "[Etcd]\nOption=ETCD_DEBUG=true", "expected the name of a flag" },
        { CLUSTER "[Etcd]\nOption=--force-new-cluster=true", "muster manages this flag" },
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
        cmocka_unit_test(what_has_one_meaning_reads_as_the_clean_file_does),
        cmocka_unit_test(free_text_keeps_its_case_and_its_quotes),
        cmocka_unit_test(every_default_is_valid_and_no_two_keys_differ_in_case_alone),
        cmocka_unit_test(a_review_finds_every_mistake),
        cmocka_unit_test(a_review_leaves_out_what_only_follows_from_another_mistake),
        cmocka_unit_test(a_review_warns_of_what_is_valid_but_hardly_meant),
        cmocka_unit_test(a_value_that_is_near_no_choice_gets_no_guess),
        cmocka_unit_test(a_command_is_split_into_words_and_nothing_more),
        cmocka_unit_test(each_mistake_is_named_with_its_line_and_its_fix),
        cmocka_unit_test(a_secret_is_shown_neither_in_an_error_nor_in_print),
        cmocka_unit_test(the_signal_is_salvaged_from_a_faulty_configuration),
        cmocka_unit_test(long_lines_and_too_many_sections_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
