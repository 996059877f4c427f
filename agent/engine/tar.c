#include "engine/tar.h"

#include "io/process.h"

#define TAR_TIMEOUT (2 * HOUR)

/* Gives its exit status; unless that is 0, `err` has its words. */
static int run(const char *mode, const SnapshotFile *file, const StrList *arguments, Buffer *output,
               Error *err) {
    auto_free char *archive = snapshot_file_path(file);
    auto_strlist StrList argv = { 0 };

    strlist_split(&argv, mode, " ");
    strlist_addf(&argv, "--file=%s", archive);
    strlist_extend(&argv, arguments);

    int status =
        process_run(&(Command){ (const char *const *) argv.items, .timeout = TAR_TIMEOUT }, output, err);
    const char *text = buffer_text(output) + strspn(buffer_text(output), WHITESPACE);
    auto_free char *line = str_ndup(text, MIN(strcspn(text, "\n"), 200));
    auto_free char *words = str_visible(line);
    return status > 0 ? error_set(err, status, "%s", words) : status;
}

static int refuse(const SnapshotFile *file, Error *err) {
    return error_permanent(err, -EBADMSG,
                           "%s is truncated, corrupt or of another engine (%s). Use another snapshot",
                           file->origin, err->text);
}

int tar_pack(const Engine *engine, const char *directory, const char *const *paths, SnapshotFile *file,
             Error *err) {
    auto_strlist StrList arguments = { 0 };
    auto_buffer Buffer output = { 0 };

    file->origin = str_dup("this node's data");
    strlist_addf(&arguments, "--directory=%s", directory);
    for (; *paths; paths++) {
        auto_free char *whole = path_join(directory, *paths);
        if (path_exists(whole, err) != 0)
            strlist_add(&arguments, *paths);
    }

    int r = snapshot_file_create(engine, file, err);
    if (r >= 0)
        r = snapshot_check_space(file->fd, 0, err);
    if (r >= 0)
        r = run("tar --create --gzip --exclude=*.tmp", file, &arguments, &output, err);
    if (r > 1)
        return error_wrap(err, -EIO, "cannot copy %s", directory);
    return r < 0 ? r : snapshot_file_measure(file, err) ?: r;
}

int tar_unpack(const SnapshotFile *file, const char *path, const char *directory, Error *err) {
    auto_strlist StrList arguments = { 0 };
    auto_buffer Buffer output = { 0 };

    strlist_addf(&arguments, "--directory=%s", directory);
    if (path)
        strlist_add(&arguments, path);

    int r = directory_make(directory, 0700, err);
    if (r >= 0)
        r = run("tar --extract --gzip --no-same-owner --no-same-permissions", file, &arguments, &output, err);
    return r > 0 ? error_permanent(err, -EIO, "cannot unpack %s: %s", file->origin, err->text) : r;
}

int tar_read_json(const SnapshotFile *file, const char *path, json_object **ret, Error *err) {
    auto_strlist StrList arguments = { 0 };
    auto_buffer Buffer output = { 0 };

    strlist_add(&arguments, path);
    int r = run("tar --extract --gzip --to-stdout", file, &arguments, &output, err);
    if (r < 0)
        return r;
    return r > 0 || json_parse_buffer(&output, ret, err) < 0 ? refuse(file, err) : 0;
}
