#include "engine/etcd/tool.h"

#include <inttypes.h>

#include "base/random.h"
#include "io/process.h"

#define TOOL_TIMEOUT (2 * HOUR)

int tool_find(const Etcd *etcd, char **ret, Error *err) {
    auto_free char *binary = program_find(etcd->config->binary);
    auto_free char *directory = path_parent(binary ?: "/usr/bin/etcd");
    auto_free char *newer = path_join(directory, "etcdutl");
    auto_free char *older = path_join(directory, "etcdctl");

    *ret = program_find(newer) ?: program_find(older) ?: program_find("etcdutl") ?: program_find("etcdctl");
    if (!*ret)
        return error_permanent(
            err, -ENOENT,
            "cannot find etcdutl or, for etcd 3.4, etcdctl; install it beside etcd (in Debian, "
            "the package etcd-client)");
    return 0;
}

static void begin_command(StrList *argv, const char *tool, const char *verb, const SnapshotFile *file) {
    strlist_add(argv, tool);
    strlist_add(argv, "snapshot");
    strlist_add(argv, verb);
    if (file) {
        auto_free char *path = snapshot_file_path(file);
        strlist_add(argv, path);
    }
}

/* Its cause comes before the usage text or the stack trace. */
static char *cause_in(const char *output) {
    const char *line = strstr(output, "Error: ") ?: strstr(output, "panic: ");

    return line ? str_ndup(line, MIN(strcspn(line, "\n"), 300)) : text_last_line(output);
}

/* -EREMOTE when the tool ran to its end and refused. */
static int run(const StrList *argv, Buffer *output, Error *err) {
    auto_strlist StrList environment = { 0 };

    strlist_add(&environment, "ETCDCTL_API=3");
    strlist_add(&environment, "GOTRACEBACK=none");
    const Command command = { (const char *const *) argv->items, &environment, TOOL_TIMEOUT };
    int status = process_run(&command, output, err);
    if (status <= 0)
        return status;

    auto_free char *cause = cause_in(buffer_text(output));
    return error_set(err, -EREMOTE, "%s says: %s", argv->items[0], cause);
}

int tool_inspect(const char *tool, SnapshotFile *file, Error *err) {
    auto_strlist StrList argv = { 0 };
    auto_buffer Buffer output = { 0 };
    auto_json json_object *status = NULL;

    begin_command(&argv, tool, "status", file);
    strlist_add(&argv, "--write-out=json");
    int r = run(&argv, &output, err);
    if (r == -EREMOTE)
        return error_permanent(err, -EBADMSG, "%s is corrupt: %s. Use another snapshot", file->origin,
                               err->text);
    if (r < 0)
        return r;

    const char *line = strstr(buffer_text(&output), "{\"hash\"") ?: "";
    if (json_parse(line, strcspn(line, "\n"), &status, err) < 0)
        return error_permanent(err, -EBADMSG,
                               "%s did not describe %s; it must be etcdutl, or etcdctl before 3.6", tool,
                               file->origin);
    file->revision = json_get_u64(status, "revision");
    STR_FORMAT(file->contents, "%" PRIu64 " entries", json_get_u64(status, "totalKey"));
    return 0;
}

static void add_bump(StrList *argv, uint64_t bump) {
    strlist_addf(argv, "--bump-revision=%" PRIu64, bump);
    strlist_add(argv, "--mark-compacted");
}

/* An unknown flag fails even beside --help. */
bool tool_can_bump(const char *tool) {
    auto_strlist StrList argv = { 0 };
    auto_buffer Buffer output = { 0 };

    begin_command(&argv, tool, "restore", NULL);
    add_bump(&argv, 1);
    strlist_add(&argv, "--help");
    return run(&argv, &output, &(Error){ 0 }) != -EREMOTE;
}

int tool_restore(const char *tool, const Etcd *etcd, const SnapshotFile *file, uint64_t bump,
                 const char *directory, Error *err) {
    auto_free char *url = etcd_url(etcd, etcd->base.self.address, etcd->base.self.peer_port);
    auto_free char *token = random_token();
    auto_strlist StrList argv = { 0 };
    auto_buffer Buffer output = { 0 };

    begin_command(&argv, tool, "restore", file);
    strlist_addf(&argv, "--data-dir=%s", directory);
    strlist_addf(&argv, "--name=%s", etcd->base.node_id);
    strlist_addf(&argv, "--initial-cluster=%s=%s", etcd->base.node_id, url);
    strlist_addf(&argv, "--initial-advertise-peer-urls=%s", url);

    /* The cluster's id comes from the token, and is what keeps members of the old one out. */
    strlist_addf(&argv, "--initial-cluster-token=muster-%s", token);
    if (bump > 0)
        add_bump(&argv, bump);

    int r = run(&argv, &output, err);
    err->permanent |= r == -EREMOTE;
    return r;
}
