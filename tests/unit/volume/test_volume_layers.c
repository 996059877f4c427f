/* The decisions about arrays and encryption. */
#include "unit.h"

#include "volume/layer/decide_luks.h"
#include "volume/layer/decide_raid.h"

/* A letter for each disk: Blank, Foreign, Unreadable, Marked by a creation that was cut short, part of
 * anOther array, or a digit for that slot of the array. */
static RaidFacts disks_like(const char *letters, int level, RaidMember members[8]) {
    RaidFacts facts = { .items = members, .count = strlen(letters) };

    for (size_t i = 0; letters[i]; i++) {
        RaidMember *member = &members[i];
        *member = (RaidMember){ .marked = letters[i] == 'M' };
        Content *content = &member->device.content;

        STR_FORMAT(member->device.node, "/dev/sd%c", (char) ('a' + i));
        content->kind = letters[i] == 'B'   ? CONTENT_BLANK
                        : letters[i] == 'F' ? CONTENT_UNRECOGNISED
                        : letters[i] == 'U' ? CONTENT_UNREADABLE
                        : member->marked    ? CONTENT_UNFINISHED
                                            : CONTENT_SIGNATURE;
        if (content->kind != CONTENT_SIGNATURE)
            continue;
        STR_COPY(content->type, RAID_MEMBER);
        member->shape =
            (ArrayShape){ .level = level, .slots = level == 1 ? 2 : 4, .filled = level == 1 ? 3 : 15 };
        STR_COPY(member->shape.uuid, letters[i] == 'O' ? "other" : "ours");
        member->slot = letters[i] == 'O' ? 1 : 1U << (letters[i] & 3);
    }
    return facts;
}

static VolumeConfig volume_of(int level) {
    return (VolumeConfig){ .device = "disks",
                           .where = "/srv",
                           .type = "ext4",
                           .format = "if-blank",
                           .grow = true,
                           .raid = level == 0   ? "0"
                                   : level == 1 ? "1"
                                                : "10" };
}

TEST(each_set_of_disks_gets_its_action) {
    enum {
        WHOLE,
        LATE,
        GIVEN_UP
    };
    static const struct {
        int level;
        const char *disks;
        int rest;
        VolumeAction action;
        const char *words;
    } rows[] = {
        { 0, "BBBB", WHOLE, ARRAY_CREATE, "blank, 4 in all" },
        { 0, "MBMM", WHOLE, ARRAY_CREATE, "" },
        { 0, "BBB", GIVEN_UP, VOLUME_WAIT, "disk d" },
        { 1, "B", GIVEN_UP, VOLUME_WAIT, "disk d" },
        { 1, "BU", GIVEN_UP, VOLUME_WAIT, "readable" },
        { 0, "BF", LATE, VOLUME_REFUSE, "muster wipe /dev/sdb" },
        { 0, "3102", WHOLE, ARRAY_ASSEMBLE, "4 of" },
        { 0, "310", GIVEN_UP, VOLUME_WAIT, "3 of its 4" },
        { 0, "310B", WHOLE, VOLUME_REFUSE, "a stripe that /dev/sdd is not" },
        { 0, "310O", WHOLE, VOLUME_REFUSE, "different arrays" },
        { 0, "3100", WHOLE, VOLUME_REFUSE, "as a copy would" },
        { 1, "1", LATE, VOLUME_WAIT, "disk d" },
        { 1, "1", GIVEN_UP, ARRAY_ASSEMBLE, "1 of" },
        { 1, "1B", WHOLE, ARRAY_ASSEMBLE, "1 of" },
        { 1, "1U", GIVEN_UP, ARRAY_ASSEMBLE, "1 of" },
        { 1, "1F", WHOLE, VOLUME_REFUSE, "left untouched" },
        { 10, "03", GIVEN_UP, ARRAY_ASSEMBLE, "2 of" },
        { 10, "01BB", WHOLE, VOLUME_WAIT, "2 of its 4" },
    };

    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        RaidMember members[8];
        RaidFacts facts = disks_like(rows[i].disks, rows[i].level, members);
        VolumeConfig volume = volume_of(rows[i].level);

        STR_COPY(facts.missing, rows[i].rest == WHOLE ? "" : "disk d");
        facts.waited_enough = rows[i].rest == GIVEN_UP;
        VolumeDecision decision = raid_decide(&volume, &facts);
        assert_contains(decision.reason, rows[i].words);
        assert_int_equal(decision.action, rows[i].action);
    }
}

TEST(an_array_is_created_only_when_every_disk_is_there_and_unused) {
    static const char kinds[] = "BMFUO0";
    static const int levels[] = { 0, 1, 10 };

    for (unsigned mix = 0; mix < 6 * 6 * 6 * 3 * 8; mix++) {
        const char letters[] = { kinds[mix % 6], kinds[mix / 6 % 6], kinds[mix / 36 % 6], '\0' };
        unsigned doubts = mix / 648;
        RaidMember members[8];
        RaidFacts facts = disks_like(letters, levels[mix / 216 % 3], members);
        VolumeConfig volume = volume_of(levels[mix / 216 % 3]);

        facts.waited_enough = true;
        facts.missing[0] = doubts & 1 ? 'x' : '\0';
        facts.hindrance[0] = doubts & 2 ? 'x' : '\0';
        volume.format = doubts & 4 ? "never" : "if-blank";
        assert_int_equal(raid_decide(&volume, &facts).action == ARRAY_CREATE,
                         doubts == 0 && str_only(letters, "BM"));
    }
}

TEST(a_mirror_never_starts_from_a_member_that_it_has_left_behind) {
    RaidMember members[8];
    RaidFacts facts = disks_like("1", 1, members);
    VolumeConfig volume = volume_of(1);

    facts.waited_enough = true;
    facts.current = 1;
    assert_contains(raid_decide(&volume, &facts).reason, "newest data");
    facts.state = ARRAY_RUNNING;
    facts.shape = (ArrayShape){ "ours", 1, 2, 2 };
    members[0].in_array = true;
    assert_int_equal(raid_decide(&volume, &facts).action, ARRAY_STOP);
}

TEST(a_mirror_takes_only_a_blank_disk_or_one_that_merely_fell_behind) {
    for (const char *second = "B1FO"; *second; second++) {
        RaidMember members[8];
        RaidFacts facts = disks_like((char[]){ '0', *second, '\0' }, 1, members);
        VolumeConfig volume = volume_of(1);

        facts.shape = (ArrayShape){ "ours", 1, 2, 1 };
        members[0].in_array = true;
        VolumeDecision decision = raid_decide_care(&volume, &facts);
        assert_int_equal(decision.action, strchr("B1", *second) ? ARRAY_ADD : VOLUME_NONE);
        assert_true(decision.action == ARRAY_ADD ? decision.member == 1
                                                 : strstr(decision.reason, "1 of its 2") != NULL);
        members[1].shape.filled = 2;
        if (*second == '1')
            assert_contains(raid_decide_care(&volume, &facts).reason, "used apart");

        /* It has been a whole mirror's member elsewhere. */
        members[1].shape.filled = 3;
        members[1].events = 1;
        if (*second == '1')
            assert_contains(raid_decide_care(&volume, &facts).reason, "used apart");
    }
}

TEST(only_a_blank_device_or_a_spent_ephemeral_header_is_encrypted_and_only_with_the_key_at_hand) {
    static const char *const keys[] = { "ephemeral", "key-file:/key", "tpm2" };

    for (unsigned mix = 0; mix < 8 * 3 * 4; mix++) {
        VolumeConfig volume = { .type = "ext4", .format = "if-blank", .encrypt = keys[mix / 8 % 3] };
        LuksFacts facts = { .below = { .node = "/dev/sda", .size = 64 * MIB, .content.kind = mix % 8 } };
        Content *content = &facts.below.content;
        bool labelled = mix / 24 & 1, has_key = mix / 24 & 2, has_header = content->kind == CONTENT_SIGNATURE;

        STR_COPY(content->type, has_header ? LUKS_TYPE : "");
        STR_COPY(content->label, labelled ? LABEL_EPHEMERAL : "");
        STR_COPY(facts.key_absence, has_key ? "" : "no key");
        VolumeAction action = luks_decide(&volume, &facts).action;
        bool ephemeral = volume_is_ephemeral(&volume),
             unused = content->kind == CONTENT_BLANK || content->kind == CONTENT_UNFINISHED;
        assert_int_equal(action == LUKS_CREATE, has_key && (unused || (has_header && labelled && ephemeral)));
        assert_int_equal(action == LUKS_OPEN, has_key && has_header && !labelled && !ephemeral);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_set_of_disks_gets_its_action),
        cmocka_unit_test(an_array_is_created_only_when_every_disk_is_there_and_unused),
        cmocka_unit_test(a_mirror_never_starts_from_a_member_that_it_has_left_behind),
        cmocka_unit_test(a_mirror_takes_only_a_blank_disk_or_one_that_merely_fell_behind),
        cmocka_unit_test(
            only_a_blank_device_or_a_spent_ephemeral_header_is_encrypted_and_only_with_the_key_at_hand),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
