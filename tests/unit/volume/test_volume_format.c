/* Formats image files with the real mkfs, and has the file systems' own tools judge the result. */
#include <fcntl.h>

#include "scratch.h"

#include "io/process.h"
#include "volume/disk/mark.h"
#include "volume/fs/format.h"
#include "volume/fs/ntfs.h"
#include "volume/fs/registry.h"
#include "volume/probe.h"

static const TopDirectory plain = { .mode = 0755 }, special = { .uid = 1234, .gid = 70000, .mode = 03750 };

#define assert_runs(words, ...) assert_output((const char *[]){ __VA_ARGS__, NULL }, words)

static void assert_output(const char *const *argv, const char *words) {
    auto_buffer Buffer output = { 0 };
    Error err;

    if (process_run(&(Command){ .argv = argv }, &output, &err) != 0)
        fail_msg("%s failed: %s", argv[0], buffer_text(&output));
    assert_contains(buffer_text(&output), words);
}

static char *blank_image(const char *directory, size_t size) {
    char *path = path_join(directory, "disk.img");
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    assert_int_equal(ftruncate(fd, (off_t) size), 0);
    return path;
}

static void format(const FilesystemOps *ops, const char *path, const TopDirectory *top) {
    Error err;

    if (format_disk(ops, path, top, NULL, NULL, &err) < 0)
        fail_msg("%s", err.text);
}

static ContentKind kind_of(const char *path) {
    Content content;

    probe_node(path, &content);
    return content.kind;
}

static void overwrite(const char *path, uint64_t offset, const void *bytes, size_t size) {
    auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);

    assert_int_equal(pwrite(fd, bytes, size, (off_t) offset), size);
}

static void assert_no_trace_of_label(const char *path) {
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    char chunk[64 * KIB];

    for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0; at += (off_t) sizeof(chunk)) {
        ssize_t size = pread(fd, chunk, sizeof(chunk), at);
        assert_true(size > 0);
        assert_null(memmem(chunk, (size_t) size, LABEL_UNFINISHED, strlen(LABEL_UNFINISHED)));
    }
}

static void ext4_is_sound_and_unlabelled_at_any_size(void **state) {
    const size_t sizes[] = { 4 * MIB, 100 * MIB + 512, 513 * MIB, 3457 * MIB };

    for (size_t i = 0; i < ELEMENTS(sizes); i++) {
        auto_free char *path = blank_image(*state, sizes[i]);

        format(&ext4_ops, path, &special);
        assert_int_equal(kind_of(path), CONTENT_FILESYSTEM);
        assert_no_trace_of_label(path);
        assert_runs("11/", "e2fsck", "-fn", path);
        assert_runs("Mode:  03750", "debugfs", "-R", "stat /", path);
        assert_runs("User:  1234   Group: 70000", "debugfs", "-R", "stat /", path);
    }
}

static void xfs_is_sound_and_unlabelled(void **state) {
    auto_free char *path = blank_image(*state, 333 * MIB);

    format(&xfs_ops, path, &special);
    assert_int_equal(kind_of(path), CONTENT_FILESYSTEM);
    assert_no_trace_of_label(path);
    assert_runs("No modify flag set", "xfs_repair", "-n", path);
    assert_runs("core.mode = 043750\ncore.uid = 1234\ncore.gid = 70000", "xfs_db", "-r", "-c", "sb 0", "-c",
                "addr rootino", "-c", "print core.mode core.uid core.gid", path);
}

static void a_repair_from_a_spare_superblock_is_not_taken_for_unfinished(void **state) {
    auto_free char *path = blank_image(*state, 600 * MIB);
    const char *repair[] = { "e2fsck", "-y", "-b", "32768", path, NULL };
    static const uint8_t zeros[4096];
    auto_buffer Buffer output = { 0 };
    Error err;

    format(&ext4_ops, path, &plain);
    overwrite(path, 0, zeros, sizeof(zeros));
    assert_int_equal(kind_of(path), CONTENT_OTHER);
    assert_in_range(process_run(&(Command){ .argv = repair }, &output, &err), 0, 1);
    assert_int_equal(kind_of(path), CONTENT_FILESYSTEM);
}

static void mkfs_without_the_commit_is_unfinished_and_can_be_redone_as_either_type(void **state) {
    for (const FilesystemOps *const *first = filesystems; *first; first++)
        for (const FilesystemOps *const *second = filesystems; *second; second++) {
            auto_free char *path = blank_image(*state, 320 * MIB);
            Content content;
            Error err;

            assert_int_equal((*first)->make(path, &plain, NULL, &err), 0);
            assert_int_equal(kind_of(path), CONTENT_UNFINISHED);
            format(*second, path, &plain);
            probe_node(path, &content);
            assert_int_equal(content.kind, CONTENT_FILESYSTEM);
            assert_string_equal(content.type, (*second)->name);
        }
}

static int scribble_and_die(const char *node, UNUSED const TopDirectory *top, UNUSED const StrList *options,
                            Error *err) {
    overwrite(node, 8192, "half a table", 12);
    return error_set(err, -EINTR, "killed");
}

static void a_mkfs_that_leaves_no_superblock_is_known_by_the_mark_which_a_finished_one_lacks(void **state) {
    for (const FilesystemOps *const *ops = filesystems; *ops; ops++) {
        auto_free char *path = blank_image(*state, 320 * MIB);
        auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
        FilesystemOps doomed = **ops;
        char uuid[64];
        Error err;

        doomed.make = scribble_and_die;
        assert_int_equal(format_disk(&doomed, path, &plain, NULL, NULL, &err), -EINTR);
        assert_int_equal(kind_of(path), CONTENT_UNFINISHED);
        assert_int_equal((*ops)->make(path, &plain, NULL, &err), 0);
        assert_int_equal(mark_find(fd, uuid, &err), 1);
        format(*ops, path, &plain);
        assert_int_equal(mark_find(fd, uuid, &err), 0);
    }
}

static void the_label_and_the_options_reach_the_file_system(void **state) {
    auto_strlist StrList options = { 0 };
    auto_free char *path = blank_image(*state, 320 * MIB);
    Error err;

    strlist_split(&options, "-b 2048 -E stride=32", " ");
    assert_int_equal(format_disk(&ext4_ops, path, &special, "sixteen letters.", &options, &err), 0);
    assert_runs("sixteen letters.", "e2label", path);
    assert_runs("11/", "e2fsck", "-fn", path);
    assert_runs("2048", "debugfs", "-R", "stat /", path);
    assert_runs("User:  1234", "debugfs", "-R", "stat /", path);
    assert_runs("stride:              32", "dumpe2fs", "-h", path);

    strlist_clear(&options);
    strlist_split(&options, "-d agcount=3", " ");
    assert_int_equal(format_disk(&xfs_ops, path, &plain, "twelve bytes", &options, &err), 0);
    assert_runs("agcount = 3\nfname = \"twelve bytes\"", "xfs_db", "-r", "-c", "sb 2", "-c",
                "print agcount fname", path);
    assert_runs("No modify flag set", "xfs_repair", "-n", path);
}

static void an_ntfs_is_empty_until_it_has_a_file_other_than_azures_warning(void **state) {
    auto_free char *path = blank_image(*state, 16 * MIB);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);

    assert_false(ntfs_is_empty(fd, 0));
    assert_runs("", "mkntfs", "--force", "--quick", path);
    assert_true(ntfs_is_empty(fd, 0));
    assert_runs("", "ntfscp", path, "/etc/passwd", "DATALOSS_WARNING_README.txt");
    assert_true(ntfs_is_empty(fd, 0));
    assert_runs("", "ntfscp", path, "/etc/passwd", "notes.txt");
    assert_false(ntfs_is_empty(fd, 0));
}

static void a_format_takes_away_the_partition_table_that_a_disk_came_with(void **state) {
    auto_free char *path = blank_image(*state, 16 * MIB);
    Content content;

    assert_runs("", "sgdisk", "--new=1", path);
    probe_node(path, &content);
    assert_int_equal(content.only_partition, MIB);
    assert_int_equal(mark_write_node(path, MARK_ARRAY, "", &(Error){ 0 }), 0);
    assert_int_equal(kind_of(path), CONTENT_UNFINISHED);
    format(&ext4_ops, path, &plain);
    assert_int_equal(kind_of(path), CONTENT_FILESYSTEM);
}

TEST(owners_are_names_or_numbers) {
    TopDirectory top;
    Error err;

    assert_int_equal(top_directory_resolve("root:77", "0700", &top, &err), 0);
    assert_true(top.uid == 0 && top.gid == 77 && top.mode == 0700);
    assert_int_equal(top_directory_resolve("54321", NULL, &top, &err), 0);
    assert_true(top.uid == 54321 && top.gid == 54321 && top.mode == 0755);
    assert_int_equal(top_directory_resolve("4294967296", NULL, &top, &err), -ESRCH);
    assert_int_equal(top_directory_resolve("root:no-such-group", NULL, &top, &err), -ESRCH);
    assert_contains(err.text, "there is no group no-such-group");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(ext4_is_sound_and_unlabelled_at_any_size),
        scratch_test(xfs_is_sound_and_unlabelled),
        scratch_test(a_repair_from_a_spare_superblock_is_not_taken_for_unfinished),
        scratch_test(mkfs_without_the_commit_is_unfinished_and_can_be_redone_as_either_type),
        scratch_test(a_mkfs_that_leaves_no_superblock_is_known_by_the_mark_which_a_finished_one_lacks),
        scratch_test(the_label_and_the_options_reach_the_file_system),
        scratch_test(an_ntfs_is_empty_until_it_has_a_file_other_than_azures_warning),
        scratch_test(a_format_takes_away_the_partition_table_that_a_disk_came_with),
        cmocka_unit_test(owners_are_names_or_numbers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
