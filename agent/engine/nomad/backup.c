#include "engine/nomad/backup.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/encoding.h"
#include "base/erase.h"
#include "base/resolve.h"
#include "engine/nomad/api.h"
#include "engine/nomad/disk.h"
#include "engine/tar.h"
#include "io/process.h"

#define TOOL_TIMEOUT (2 * HOUR)
#define KEY_SUFFIX ".nks.json"

static const BackupConfig *backup_config(const Config *config) {
    return &nomad_config(config)->backup;
}

static int locate(Engine *engine, const Endpoint *voter, Position *ret, Error *err) {
    NomadStatus status;

    int r = nomad_get_status(as_nomad(engine), voter, &status, err);
    *ret = (Position){ status.last_index, status.applied_index };
    return r;
}

/* `nomad operator`, in a way that reads only files. */
static int run_operator(const Nomad *nomad, const char *group, const char *verb, const char *path,
                        Buffer *output, Error *err) {
    const char *const argv[] = { nomad->config->binary, "operator", group, verb, path, NULL };

    int status = process_run(&(Command){ argv, .timeout = TOOL_TIMEOUT }, output, err);
    auto_free char *words = status > 0 ? text_last_line(buffer_text(output)) : NULL;
    return status > 0 ? error_permanent(err, -EBADMSG, "Nomad says: %.300s", words) : status;
}

/* The number that follows `label` at the start of a line, or 0. */
static uint64_t number_after(const Buffer *output, const char *label) {
    auto_free char *start = str_printf("\n%s ", label);
    const char *found = strstr(buffer_text(output), start);

    return found ? strtoull(found + strlen(start), NULL, 10) : 0;
}

static int inspect(Engine *engine, SnapshotFile *file, Error *err) {
    auto_free char *path = snapshot_file_path(file);
    auto_json json_object *meta = NULL;
    auto_buffer Buffer output = { 0 };

    int r = snapshot_file_measure(file, err);
    if (r >= 0)
        r = tar_read_json(file, "meta.json", &meta, err);
    if (r < 0)
        return r;

    r = run_operator(as_nomad(engine), "snapshot", "inspect", path, &output, err);
    if (r == -EBADMSG)
        return error_permanent(err, r, "%s is corrupt: %s. Use another snapshot", file->origin, err->text);
    file->revision = json_get_u64(meta, "Index");
    STR_FORMAT(file->contents, "%" PRIu64 " jobs, %" PRIu64 " variables and %" PRIu64 " clients",
               number_after(&output, "Job"), number_after(&output, "Variables"),
               number_after(&output, "Node"));
    return r;
}

/* The request goes to the leader. */
static int take(Engine *engine, SnapshotFile *file, Error *err) {
    file->origin = str_dup("what Nomad sent");

    int r = snapshot_file_create(engine, file, err);
    if (r >= 0)
        r = nomad_stream_snapshot(as_nomad(engine), snapshot_file_append, file, err);
    if (r == -EREMOTE && strstr(err->text, "cannot take snapshot now")) {
        nomad_append_to_log(as_nomad(engine));
        r = nomad_stream_snapshot(as_nomad(engine), snapshot_file_append, file, err);
    }
    return r < 0 ? error_wrap(err, r, "this node's Nomad gives no snapshot") : inspect(engine, file, err);
}

/* Before 1.9, the keys that encrypt variables lie only in files. */
static int read_keyring(Engine *engine, json_object *keyring, Error *err) {
    auto_free char *directory = path_join(as_nomad(engine)->state_directory, "keystore");
    auto_strlist StrList names = { 0 };

    int r = directory_list(directory, &names, err);
    FOR_EACH (name, &names) {
        auto_free char *path = path_join(directory, *name);
        json_object *key = NULL;
        if (r >= 0 && str_ends_with(*name, KEY_SUFFIX) && (r = json_read_file(path, &key, err)) >= 0)
            json_set(keyring, *name, key);
    }
    return r == -ENOENT ? 0 : r;
}

static int write_keyring(json_object *keyring, const char *server, Error *err) {
    auto_free char *directory = path_join(server, "keystore");

    int r = directory_make(directory, 0700, err);
    json_object_object_foreach (keyring, name, key) {
        auto_free char *path = path_join(directory, name);
        if (r >= 0 && !strchr(name, '/'))
            r = json_write_file(path, key, 0600, WRITE_DURABLE, err);
    }
    return r;
}

static void identify(Engine *engine, const char *directory, char cluster_id[ID_SIZE]) {
    auto_free char *server = path_join(directory, "server");
    auto_note NomadNote note = { 0 };

    (void) nomad_read_note_in(engine->host, server, &note, &(Error){ 0 });
    str_copy(cluster_id, ID_SIZE, note.cluster_id);
}

/* From a copy, since a Nomad that runs keeps its log locked. */
static int read_last_index(const Nomad *nomad, SnapshotFile *file, Error *err) {
    auto_free char *scratch = path_join(nomad->home, "unpacked");
    auto_buffer Buffer output = { 0 };

    int r = erase_tree(scratch, err);
    if (r >= 0)
        r = tar_unpack(file, "server/raft", scratch, err);
    if (r >= 0)
        r = run_operator(nomad, "raft", "info", scratch, &output, err);
    (void) erase_tree(scratch, &(Error){ 0 });
    file->revision = number_after(&output, "last index:");
    return r < 0 ? error_wrap(err, r, "the server's log cannot be read; use muster restore " SNAPSHOT_LATEST)
                 : 0;
}

/* Without quorum, Nomad's own snapshot would lack all that it has not applied since its start. */
static int copy_data(Engine *engine, const char *directory, SnapshotFile *file, Error *err) {
    static const char *const paths[] = { "server/raft", "server/keystore", NULL };

    int r = tar_pack(engine, directory, paths, file, err);
    if (r > 0)
        return error_set(err, -EAGAIN, "Nomad wrote to its log while it was being copied; try again");
    file->is_data = true;
    return r < 0 ? r : read_last_index(as_nomad(engine), file, err);
}

/* CRC-64/XZ, which Raft wants of a snapshot on disk. */
static int add_to_crc(void *context, const char *bytes, size_t size, UNUSED Error *err) {
    uint64_t *sum = context, crc = ~*sum;

    for (size_t i = 0; i < size; i++) {
        crc ^= (uint8_t) bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (crc & 1 ? UINT64_C(0xc96c5795d7870f42) : 0);
    }
    *sum = ~crc;
    return 0;
}

static int set_crc(json_object *meta, const char *directory, Error *err) {
    auto_free char *path = path_join(directory, "state.bin");
    auto_fd int fd = path_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "read", err);
    uint64_t crc = 0;
    struct stat st;

    if (fd < 0)
        return fd;
    if (fstat(fd, &st) < 0)
        return error_errno(err, "cannot read %s", path);

    int r = file_range_pour((FileRange){ .fd = fd, .size = (uint64_t) st.st_size }, add_to_crc, &crc, err);
    crc = htobe64(crc);
    auto_free char *text = base64_encode(&crc, sizeof(crc));
    json_set_string(meta, "CRC", text);
    return r;
}

/* The new log begins at term 1, and nothing before it may have a later one. */
static int unpack_as_rafts_own(const SnapshotFile *file, const char *server, Error *err) {
    auto_free char *id = str_printf("1-%" PRIu64 "-0", file->revision);
    auto_free char *directory = str_printf("%s/raft/snapshots/%s", server, id);
    auto_free char *path = path_join(directory, "meta.json");
    auto_json json_object *meta = NULL;

    int r = tar_read_json(file, "meta.json", &meta, err);
    if (r >= 0)
        r = tar_unpack(file, "state.bin", directory, err);
    if (r >= 0)
        r = set_crc(meta, directory, err);
    if (r < 0)
        return r;
    json_set_string(meta, "ID", id);
    json_set_u64(meta, "Term", 1);
    return json_write_file(path, meta, 0600, WRITE_DURABLE, err);
}

static int build(UNUSED Engine *engine, const SnapshotFile *file, const char *directory,
                 UNUSED uint64_t *floor, Error *err) {
    auto_free char *server = path_join(directory, "server");

    if (file->is_data)
        return tar_unpack(file, NULL, directory, err);

    int r = directory_make(server, 0700, err);
    if (r >= 0)
        r = unpack_as_rafts_own(file, server, err);
    return r < 0 || !file->keyring ? r : write_keyring(file->keyring, server, err);
}

static int assign(Engine *engine, const char *state_directory, const Roster *claim, Error *err) {
    auto_free char *id = nomad_random_uuid(as_nomad(engine));

    /* Where this is missing, Nomad takes peers.json for a leftover, and deletes it. */
    auto_free char *notice = path_join(state_directory, "raft/peers.info");
    int r = file_write(notice, "", 0, 0644, WRITE_DURABLE, err);
    if (r >= 0)
        r = nomad_write_identity(as_nomad(engine), state_directory, id, claim->generation, err);
    return r < 0 ? r : nomad_write_lone_peer(as_nomad(engine), state_directory, id, err);
}

const BackupOps nomad_backups = {
    .config = backup_config,
    .state_name = "server",
    .locate = locate,
    .take = take,
    .read_keyring = read_keyring,
    .inspect = inspect,
    .identify = identify,
    .copy_data = copy_data,
    .build = build,
    .assign = assign,
};
