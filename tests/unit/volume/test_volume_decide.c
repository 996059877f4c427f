#include "unit.h"

#include "volume/decide.h"

#define DISK .match.count = 1, .device.node = "/dev/vdb"
#define BLANK DISK, .device.content = { CONTENT_BLANK }
#define EXT4 DISK, .device.content = { CONTENT_FILESYSTEM, .type = "ext4", .description = "ext4" }
#define MOUNTED DISK, .where = POINT_MOUNTED, .mounted_type = "ext4"

static const VolumeConfig usual = { .name = "data",
                                    .device = "serial:data",
                                    .where = "/srv",
                                    .type = "ext4",
                                    .format = "if-blank",
                                    .grow = true };

static const struct {
    VolumeAction action;
    const char *words;
    VolumeFacts facts;
} rows[] = {
    { VOLUME_WAIT, "waiting for disk serial:data", { .match.count = 0 } },
    { VOLUME_WAIT, "readable: EIO", { DISK, .device.content = { .description = "EIO" } } },
    { VOLUME_WAIT, "in use", { BLANK, .device.user = "in use" } },
    { VOLUME_WAIT, "open file", { EXT4, .hindrance = "open file" } },
    { VOLUME_WAIT, "volume top", { EXT4, .outer = "top" } },
    { VOLUME_WAIT, "volume top", { MOUNTED, .unbound = "/a", .outer = "top" } },
    { VOLUME_WAIT, "open file", { MOUNTED, .unbound = "/a", .hindrance = "open file" } },
    { VOLUME_FORMAT, "serial:data (/dev/vdb) is blank", { BLANK } },
    { VOLUME_FORMAT, "is blank", { BLANK, .outer = "top" } },
    { VOLUME_FORMAT,
      "unfinished",
      { DISK, .device.content = { CONTENT_UNFINISHED, .description = "unfinished xfs" } } },
    { VOLUME_MOUNT, "holds ext4", { EXT4 } },
    { VOLUME_MOUNT, "holds ext4", { EXT4, .device.read_only = true } },
    { VOLUME_BIND, "/a", { MOUNTED, .unbound = "/a" } },
    { VOLUME_NONE, "is mounted at /srv", { MOUNTED, .was_in_service = true } },
    { VOLUME_NONE, "is mounted", { MOUNTED, .device.size = 115 * MIB, .filesystem_size = 100 * MIB } },
    { VOLUME_NONE, "is mounted", { MOUNTED, .device.size = 200 * MIB } },
    { VOLUME_GROW, "16 MiB", { MOUNTED, .device.size = 116 * MIB, .filesystem_size = 100 * MIB } },
    { VOLUME_RELEASE, "removed", { .where = POINT_DEAD } },
    { VOLUME_RELEASE, "removed", { BLANK, .where = POINT_DEAD } },
    { VOLUME_RELEASE, "no longer mounted", { EXT4, .was_in_service = true } },
    { VOLUME_REFUSE, "2 disks (a, b)", { .match = { 2, "a, b" } } },
    { VOLUME_REFUSE, "neither", { .match.not_a_disk = true } },
    { VOLUME_REFUSE, "root file system", { BLANK, .device.holds_root = true } },
    { VOLUME_REFUSE, "volume logs", { BLANK, .device.rival = "logs" } },
    { VOLUME_REFUSE, "a link", { .obstacle = "a link" } },
    { VOLUME_REFUSE,
      "tmpfs is already mounted",
      { BLANK, .where = POINT_FOREIGN, .mounted_source = "tmpfs" } },
    { VOLUME_REFUSE, "as xfs", { DISK, .where = POINT_MOUNTED, .mounted_type = "xfs" } },
    { VOLUME_REFUSE, "partitions (/dev/vdb1)", { BLANK, .device.partitions = "/dev/vdb1" } },
    { VOLUME_REFUSE, "/dev/dm-0", { BLANK, .device.built_into = "/dev/dm-0", .device.user = "in use" } },
    { VOLUME_REFUSE, "read-only", { BLANK, .device.read_only = true } },
    { VOLUME_REFUSE, "holds LUKS", { DISK, .device.content = { CONTENT_OTHER, .description = "LUKS" } } },
    { VOLUME_REFUSE, "Type= is ext4", { DISK, .device.content = { CONTENT_FILESYSTEM, .type = "ext3" } } },
    { VOLUME_REFUSE, "muster wipe /dev/vdb", { DISK, .device.content = { CONTENT_NOISE } } },
    { VOLUME_REFUSE, "muster wipe /dev/vdb", { DISK, .device.content = { CONTENT_UNRECOGNISED } } },
};

TEST(each_row_of_the_table) {
    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        VolumeDecision decision = volume_decide(&usual, &rows[i].facts);
        assert_contains(decision.reason, rows[i].words);
        assert_int_equal(decision.action, rows[i].action);
    }
}

TEST(format_never_and_grow_no_are_obeyed) {
    VolumeConfig careful = usual;

    careful.format = "never";
    careful.grow = false;
    for (size_t i = 0; i < ELEMENTS(rows); i++) {
        VolumeAction expected = rows[i].action == VOLUME_FORMAT ? VOLUME_REFUSE
                                : rows[i].action == VOLUME_GROW ? VOLUME_NONE
                                                                : rows[i].action;
        assert_int_equal(volume_decide(&careful, &rows[i].facts).action, expected);
    }
}

TEST(any_single_doubt_prevents_a_format) {
    VolumeFacts facts;
    bool *flags[] = { &facts.match.not_a_disk, &facts.device.holds_root, &facts.device.read_only,
                      &facts.was_in_service };
    char *phrases[] = { facts.device.rival, facts.device.partitions, facts.device.built_into,
                        facts.device.user,  facts.obstacle,          facts.hindrance };

    for (unsigned doubts = 0; doubts < 1U << (ELEMENTS(flags) + ELEMENTS(phrases)); doubts++)
        for (unsigned mix = 0; mix < 3 * 4 * 8; mix++) {
            facts = (VolumeFacts){ .match.count = mix % 3,
                                   .where = mix / 3 % 4,
                                   .device.content.kind = mix / 12 };
            for (size_t i = 0; i < ELEMENTS(flags); i++)
                *flags[i] = doubts >> i & 1;
            for (size_t i = 0; i < ELEMENTS(phrases); i++)
                phrases[i][0] = doubts >> (ELEMENTS(flags) + i) & 1 ? 'x' : '\0';

            bool clear = doubts == 0 && facts.match.count == 1 && facts.where == POINT_EMPTY &&
                         (facts.device.content.kind == CONTENT_BLANK ||
                          facts.device.content.kind == CONTENT_UNFINISHED);
            assert_int_equal(volume_decide(&usual, &facts).action == VOLUME_FORMAT, clear);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_of_the_table),
        cmocka_unit_test(format_never_and_grow_no_are_obeyed),
        cmocka_unit_test(any_single_doubt_prevents_a_format),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
