/* What is read from a store or a disk. */
#include "fuzz.h"

#include "cluster/storeless/bundle.h"
#include "engine/etcd/wal.h"
#include "roster/roster.h"
#include "roster/snapshots.h"
#include "roster/stamp.h"
#include "volume/fs/registry.h"

/* A roster that one node can read must still be readable after that node has rewritten it. */
void fuzz_roster(const char *data, size_t size) {
    auto_roster Roster *roster = NULL;
    auto_roster Roster *next = NULL;
    Error err = { 0 };

    if (explained(roster_parse(data, size, &roster, &err), &err) < 0) {
        REQUIRE(err.permanent);
        return;
    }

    auto_free char *text = roster_format(roster, roster->revision + 1);
    REQUIRE(roster_parse(text, strlen(text), &next, &err) >= 0);
    REQUIRE(next->revision > roster->revision && next->phase == roster->phase);
    REQUIRE(str_eq(next->generation, roster->generation) && str_eq(next->cluster_id, roster->cluster_id));
    REQUIRE(next->voters.count == roster->voters.count);
    FOR_EACH (voter, &roster->voters) {
        const Voter *kept = roster_find_node(next, voter->node);
        REQUIRE(kept && kept->state == voter->state && endpoint_equal(&kept->endpoint, &voter->endpoint));
    }
}

typedef struct OneFile {
    Host host;
    Buffer text;
} OneFile;

static int read_record(Host *host, UNUSED const char *path, json_object **ret, Error *err) {
    const Buffer *text = &((OneFile *) host)->text;

    return json_parse(buffer_text(text), text->size, ret, err);
}

static int write_record(Host *host, UNUSED const char *path, json_object *record, UNUSED Error *err) {
    Buffer *text = &((OneFile *) host)->text;

    buffer_clear(text);
    buffer_add_text(text, json_pretty(record));
    return 0;
}

void fuzz_stamp(const char *data, size_t size) {
    static const HostOps ops = { .read_record = read_record, .write_record = write_record };
    OneFile file = { .host.ops = &ops };
    Stamp stamp, again;
    Error err = { 0 };

    buffer_add(&file.text, data, size);
    if (explained(stamp_read(&file.host, "/data", &stamp, &err), &err) >= 0) {
        REQUIRE(stamp.present && !strchr(stamp.generation, '/'));
        REQUIRE(stamp_write(&file.host, "/data", &stamp, &err) >= 0);
        REQUIRE(stamp_read(&file.host, "/data", &again, &err) >= 0);
        REQUIRE(str_eq(again.node, stamp.node) && str_eq(again.disk.hardware, stamp.disk.hardware));
    }
    buffer_clear(&file.text);
}

void fuzz_wal(const char *data, size_t size) {
    EngineData found = { 0 };

    if (wal_parse_identity((const uint8_t *) data, size, &found))
        REQUIRE(str_only(found.cluster_id, DIGITS "abcdef") && str_only(found.member_id, DIGITS "abcdef"));
    else
        REQUIRE(!found.present);
}

void fuzz_superblock(const char *data, size_t size) {
    for (const FilesystemOps *const *ops = filesystems; *ops; ops++) {
        Superblock super = { 0 };
        Offsets spares = { 0 };

        memcpy(super.bytes, data, MIN(size, sizeof(super.bytes)));
        (*ops)->parse(&super);
        REQUIRE(super.length <= sizeof(super.bytes));
        (*ops)->guess_spares(&super, super.size, &spares);
        free(spares.items);

        (*ops)->set_label(&super, "");
        (*ops)->parse(&super);
        REQUIRE(super.checksum_ok && !super.labelled_unfinished);
    }
}

void fuzz_secrets(const char *data, size_t size) {
    static const ClusterConfig config = { .type = "etcd", .name = "prod" };
    auto_json json_object *bundle = NULL;
    auto_buffer Buffer text = { 0 };
    Error err = { 0 };

    buffer_add(&text, data, size);
    if (explained(bundle_parse(&text, &config, &bundle, &err), &err) >= 0)
        REQUIRE(!str_eq(bundle_cluster_id(bundle), "") &&
                str_eq(json_get_string(bundle, "name"), config.name));
    else
        REQUIRE(err.permanent);
}

/* Pruning deletes by the name that it makes again, so that must be the name that was listed. */
void fuzz_snapshot_name(const char *data, size_t size) {
    auto_free char *name = str_ndup(data, size);
    Snapshot snapshot;

    if (snapshot_parse_name(name, &snapshot)) {
        auto_free char *again = snapshot_file_name(&snapshot);
        REQUIRE(str_eq(again, name));
    }
}
