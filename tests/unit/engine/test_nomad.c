#include "base/buffer.h"
#include "engine/nomad/conflicts.h"
#include "engine/nomad/decide.h"
#include "engine/nomad/service.h"
#include "unit.h"

#define AT(text) .endpoint = { text, 4646, 4647 }
#define OLD .id = "aaaaaaaa-1", .name = "old-aaaaaaaa.global"
#define MINE .id = "bbbbbbbb-1", .name = "new-bbbbbbbb.global"
#define BY_HAND .id = "cccccccc-1", .name = "by-hand.global"

static const Endpoint here = { "10.0.0.1", 4646, 4647 };

static NomadServers none_or_one(NomadServer *server) {
    return (NomadServers){ server, server->id[0] != '\0' };
}

TEST(a_server_is_a_member_once_both_it_and_its_leader_have_it_voting_here) {
    struct {
        NomadServer listed;
        bool knows_its_vote;
        Standing standing;
    } rows[] = {
        { { MINE, AT("10.0.0.1"), .votes = true, .has_entry = true }, true, STANDING_MEMBER },
        { { MINE, AT("10.0.0.1"), .votes = true }, true, STANDING_MEMBER },
        { { MINE, AT("10.0.0.1"), .votes = true, .has_entry = true }, false, STANDING_JOINING },
        { { MINE, AT("10.0.0.2"), .votes = true, .has_entry = true }, true, STANDING_JOINING },
        { { MINE, AT("10.0.0.1"), .has_entry = true }, true, STANDING_JOINING },
        { { MINE, AT("10.0.0.1") }, true, STANDING_REMOVED },
        { { OLD, AT("10.0.0.1"), .votes = true, .has_entry = true }, true, STANDING_JOINING },
    };

    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        NomadServers raft = none_or_one(&rows[i].listed);
        NomadStatus status = { "bbbbbbbb-1", true, rows[i].knows_its_vote };
        if (nomad_judge_server(&raft, &status, &here, &(Error){ 0 }) != rows[i].standing)
            fail_msg("row %zu", i);
    }
}

TEST(a_server_is_named_after_the_whole_id_of_its_first_node) {
    assert_true(nomad_is_named_after(&(NomadServer){ MINE }, "new"));
    assert_false(nomad_is_named_after(&(NomadServer){ MINE }, "ne"));
    assert_false(nomad_is_named_after(&(NomadServer){ MINE }, "new-b"));
    assert_false(nomad_is_named_after(&(NomadServer){ OLD }, "new"));
    assert_false(nomad_is_named_after(&(NomadServer){ BY_HAND }, "by-hand"));
}

TEST(a_server_starts_only_at_an_address_that_no_other_has) {
    struct {
        NomadServer listed, gossiper;
        AdmissionMove move;
    } rows[] = {
        { { OLD, AT("10.0.0.2") }, { OLD, AT("10.0.0.2") }, ADMISSION_GO },
        { { MINE, AT("10.0.0.1") }, { MINE, AT("10.0.0.1") }, ADMISSION_GO },
        { { OLD, AT("10.0.0.1"), .votes = true }, { "" }, ADMISSION_WAIT },
        { { OLD, AT("10.0.0.1"), .has_entry = true }, { "" }, ADMISSION_WAIT },
        { { BY_HAND, AT("10.0.0.1") }, { "" }, ADMISSION_WAIT },
        { { OLD, AT("10.0.0.1") }, { "" }, ADMISSION_EXPEL },
        { { "" }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_ALIVE }, ADMISSION_EXPEL },
        { { "" }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_LEAVING }, ADMISSION_WAIT },
        { { "" }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_DOWN }, ADMISSION_EXPEL },
        { { OLD, AT("10.0.0.2"), .votes = true },
          { OLD, AT("10.0.0.1"), .gossip = GOSSIP_DOWN },
          ADMISSION_WAIT },
    };

    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        NomadServers raft = none_or_one(&rows[i].listed), pool = none_or_one(&rows[i].gossiper);
        if (nomad_decide_admission(&raft, &pool, "bbbbbbbb-1", &here).move != rows[i].move)
            fail_msg("row %zu", i);
    }
}

TEST(a_ghost_is_out_and_musters_and_its_going_costs_no_voter) {
    struct {
        NomadServer listed, gossiper;
        bool ghost;
    } rows[] = {
        { { "" }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_DOWN }, true },
        { { OLD, AT("10.0.0.1") }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_DOWN }, true },
        { { "" }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_ALIVE }, true },
        { { "" }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_ALIVE, .has_entry = true }, false },
        { { "" }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_LEAVING }, false },
        { { "" }, { BY_HAND, AT("10.0.0.1"), .gossip = GOSSIP_DOWN }, false },
        { { OLD, AT("10.0.0.1"), .votes = true }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_DOWN }, false },
        { { OLD, AT("10.0.0.1"), .has_entry = true }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_DOWN }, false },
        { { MINE, AT("10.0.0.1"), .votes = true }, { OLD, AT("10.0.0.1"), .gossip = GOSSIP_DOWN }, false },
    };

    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        NomadServers raft = none_or_one(&rows[i].listed), pool = none_or_one(&rows[i].gossiper);
        if ((nomad_find_ghost(&raft, &pool) != NULL) != rows[i].ghost)
            fail_msg("row %zu", i);
    }
}

TEST(a_client_goes_only_once_nothing_runs_or_can_be_placed_on_it) {
    static const struct {
        NomadClient client;
        bool drain_accepted;
        DrainMove move;
    } rows[] = {
        { { .registered = false }, false, DRAIN_DONE },
        { { .registered = true }, true, DRAIN_DONE },
        { { .registered = true }, false, DRAIN_BEGIN },
        { { .registered = true, .eligible = true }, true, DRAIN_BEGIN },
        { { .registered = true, .running = 1 }, false, DRAIN_BEGIN },
        { { .registered = true, .running = 1 }, true, DRAIN_WAIT },
        { { .registered = true, .draining = true }, false, DRAIN_WAIT },
    };

    for (size_t i = 0; i < ELEMENTS(rows); i++)
        if (nomad_decide_drain(&rows[i].client, rows[i].drain_accepted) != rows[i].move)
            fail_msg("row %zu", i);
}

TEST(a_conflict_is_found_however_it_is_written) {
    static const char *const rows[][2] = {
        { "data_dir = \"/a\"", "f:1: muster manages Nomad's data_dir; remove it, and use DataDirectory=" },
        { "\xef\xbb\xbfNAME=\"a\"", "f:1: muster manages Nomad's NAME" },
        { "log_level = \"WARN\"\nserver {\n num_schedulers = 1, enabled = true\n}", "f:3: " },
        { "\"server\" = { \"encrypt\" = \"secret\" }", "server.encrypt; remove it" },
        { "server \"server_join\" {}", "server.server_join" },
        { "client { options = { a = [\"b\", \"c\"] } /* } */ servers = [] }", "client.servers" },
        { "client { meta { a = \"${f(\"{}\")} \\\" }\" } enabled = true }", "client.enabled" },
        { "a = <<-END\n{ ENDLESS\n  END\nregion = \"b\"", "f:4: muster manages Nomad's region" },
        { "{\"server\": [{\"a\": [1, 2]},\n{\"bootstrap_expect\": 1}]}", "f:2: " },
        { "{\"tls\": {\"tls_min_version\": null, \"http\": false}}", "tls.http" },
    };

    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        Error err = { 0 };
        assert_true(nomad_check_settings_text("f", rows[i][0], &err) < 0 && err.permanent);
        assert_contains(err.text, rows[i][1]);
        assert_null(strstr(err.text, "secret"));
    }
}

TEST(what_only_looks_like_a_conflict_is_none) {
    static const char *const texts[] = {
        "",
        "# name = 1\n// region = 1\n/* ports {\n} */",
        "consul { name = \"name\" }\nvault { enabled = true }",
        "client { meta { region = \"a\" } host_volume \"data_dir\" { path = \"/a\" } }",
        "plugin \"raw_exec\" { config { enabled = true } }",
        "a = <<END\nname = 1\nEND\n",
        "{\"a\": [\"name\", \"region\"], \"b\": {\"ports\": 1}, \"c\": \"name\"}",
        "}}] \"",
        "a = \"\\",
        "a = <<",
        "/* open",
    };

    for (size_t i = 0; i < ELEMENTS(texts); i++) {
        Error err = { 0 };
        if (nomad_check_settings_text("f", texts[i], &err) < 0)
            fail_msg("text %zu: %s", i, err.text);
    }
}

TEST(deep_nesting_with_long_names_is_refused) {
    auto_buffer Buffer text = { 0 };
    Error err = { 0 };

    for (int i = 0; i < 100; i++)
        buffer_add_text(&text, "a_name_of_some_length {");
    assert_true(nomad_check_settings_text("f", text.data, &err) < 0);
    assert_contains(err.text, "nested 32 deep");
}

TEST(the_line_that_says_why_nomad_ended_is_quoted) {
    static const char *const rows[][2] = {
        { "==> Starting Nomad agent...\n==> Error starting agent: no port\n    [INFO] a",
          "Error starting agent: no port" },
        { "==> Error loading a: 1 error occurred:\n\t* bad key",
          "Error loading a: 1 error occurred: bad key" },
        { "first\nlast:", "last:" },
    };

    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        auto_strlist StrList lines = { 0 };
        strlist_split(&lines, rows[i][0], "\n");
        auto_free char *words = nomad_last_words(&lines);
        assert_string_equal(words, rows[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_is_a_member_once_both_it_and_its_leader_have_it_voting_here),
        cmocka_unit_test(a_server_is_named_after_the_whole_id_of_its_first_node),
        cmocka_unit_test(a_server_starts_only_at_an_address_that_no_other_has),
        cmocka_unit_test(a_ghost_is_out_and_musters_and_its_going_costs_no_voter),
        cmocka_unit_test(a_client_goes_only_once_nothing_runs_or_can_be_placed_on_it),
        cmocka_unit_test(a_conflict_is_found_however_it_is_written),
        cmocka_unit_test(what_only_looks_like_a_conflict_is_none),
        cmocka_unit_test(deep_nesting_with_long_names_is_refused),
        cmocka_unit_test(the_line_that_says_why_nomad_ended_is_quoted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
