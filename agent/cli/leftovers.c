#include "cli/leftovers.h"

#include <sys/stat.h>

#include "base/memory.h"
#include "cluster/cluster.h"
#include "cluster/observe.h"
#include "engine/registry.h"
#include "roster/stamp.h"
#include "steps/cluster/node_host.h"
#include "steps/run/runtime.h"
#include "volume/layout.h"
#include "volume/mount_table.h"

static const struct {
    const char *name, *remark;
} state_files[] = {
    { "verdict.json", "the verdict that was signalled" },
    { "store", "the roster and secrets of a node without a shared store" },
    { "left.json", "the order to stay out of the cluster" },
    { "attached", "which disks this node chose" },
    { "mirrors", "which members of a mirror have its newest data" },
    { "volume-users", "the note that Before= has been read" },
    { "node.json", "the node's identity" },
    { "user-data", "the last good user data" },
};

static void add(Leftovers *leftovers, const char *path, bool stays, const char *remark) {
    *APPEND(leftovers) = (Leftover){ str_dup(path), str_dup(remark), stays };
}

static bool is_there(const char *path) {
    return lstat(path, &(struct stat){ 0 }) == 0 || errno != ENOENT;
}

static bool on_same_file_system(const MountTable *table, const Mount *mount, const char *path) {
    auto_free char *real = realpath(path, NULL);
    const Mount *other = real ? mount_holding(table, real) : NULL;

    return mount && other && mount->device == other->device;
}

/* 1, 0 or negative. In a trial, the file system with muster's own state stands in for the root disk. */
static int is_on_root_disk(const Context *context, const char *path, Error *err) {
    auto_mount_table MountTable table = { 0 };
    auto_disks Disks disks = { 0 };
    auto_free char *real = realpath(path, NULL);

    int r = real ? mount_table_read(&table, err) : error_errno(err, "cannot look at %s", path);
    if (r < 0)
        return r;
    FOR_EACH (volume, &context->config->volumes)
        if (volume_mount_above(volume, path) || volume_mount_above(volume, real))
            return 0;

    const Mount *mount = mount_holding(&table, real);
    if (on_same_file_system(&table, mount, "/") || (!systemd_runs_the_steps(&context->paths) &&
                                                    on_same_file_system(&table, mount, context->paths.state)))
        return 1;

    r = machine_disks_from_sysfs(&table, &disks, err);
    const Disk *disk = mount ? disks_find(&disks, mount->device) : NULL;
    return r < 0 ? r : disk && disk->holds_root;
}

static int add_engine_file(const Context *context, const char *path, const char *remark, Leftovers *out,
                           Error *err) {
    struct stat st;

    if (!is_there(path))
        return 0;

    int r = is_on_root_disk(context, path, err);
    if (r == 0)
        add(out, path, true, "on a data volume; keep that volume out of the image");
    else if (r > 0 && lstat(path, &st) == 0 && S_ISLNK(st.st_mode))
        add(out, path, true, "a symbolic link; delete what it points at yourself");
    else if (r > 0)
        add(out, path, false, remark);
    return r;
}

static bool holds_foreign_data(const Context *context) {
    auto_node_host NodeHost *node_host =
        node_host_new(context->config, &context->node, &context->paths, NULL);
    auto_cluster Cluster *cluster = cluster_new(node_host_offline_engine(node_host));

    return cluster_observe_data(cluster) == DATA_FOREIGN;
}

/* The stamp goes last: without it, the data would no longer count as muster's. */
static int find_engine_files(const Context *context, const EngineOps *engine, Leftovers *out, Error *err) {
    const char *directory = engine->service->data_directory(context->config);
    auto_free char *home = stamp_directory(directory);
    auto_free char *remark = str_printf("this node's %s DATA", engine->type);
    bool ours = is_there(home) && !holds_foreign_data(context);
    int r = 0;

    for (const char *const *name = engine->service->state_paths; *name; name++) {
        auto_free char *path = **name == '/' ? str_dup(*name) : path_join(directory, *name);
        if (r >= 0 && ours)
            r = add_engine_file(context, path, remark, out, err);
        else if (is_there(path))
            add(out, path, true, "muster did not make it");
    }
    return r < 0 ? r : add_engine_file(context, home, "its stamp, its keys and any data set aside", out, err);
}

/* Whether this node is a member there cannot be asked, so it is only pointed out. */
static void find_unconfigured_engine(const Context *context, const EngineOps *engine, Leftovers *out) {
    const char *directory = engine->service->data_directory(context->config);
    auto_free char *home = stamp_directory(directory);

    if (is_there(home))
        add(out, directory, true,
            "it holds the data and keys of a cluster that is not configured now; name its file with "
            "--config");
}

static int find_state_files(const Context *context, Leftovers *out, Error *err) {
    auto_strlist StrList names = { 0 };

    int r = directory_list(context->paths.state, &names, err);
    FOR_EACH (name, &names) {
        auto_free char *path = path_join(context->paths.state, *name);
        const char *remark = NULL;
        for (size_t i = 0; i < ELEMENTS(state_files); i++)
            if (str_eq(*name, state_files[i].name))
                remark = state_files[i].remark;
        if (!str_eq(path, context->paths.runtime))
            add(out, path, !remark, remark ?: "not known to this version of muster");
    }
    return r == -ENOENT ? 0 : r;
}

int leftovers_find(const Context *context, Leftovers *out, Error *err) {
    int r = 0;

    for (const EngineOps *const *engine = engines; r >= 0 && *engine; engine++)
        if (str_eq((*engine)->type, context->config->cluster.type))
            r = find_engine_files(context, *engine, out, err);
        else if (systemd_runs_the_steps(&context->paths))
            find_unconfigured_engine(context, *engine, out);
    return r < 0 ? r : find_state_files(context, out, err);
}

void leftovers_clear(Leftovers *leftovers) {
    FOR_EACH (leftover, leftovers) {
        free(leftover->path);
        free(leftover->remark);
    }
    free(leftovers->items);
    *leftovers = (Leftovers){ 0 };
}
