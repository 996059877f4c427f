#include "volume/fs/swap.h"

#include <libmount.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "volume/disk/mark.h"
#include "volume/fs/ops.h"

bool swap_is_on(dev_t device) {
    struct libmnt_table *swaps = must(mnt_new_table());
    struct libmnt_iter *walk = must(mnt_new_iter(MNT_ITER_FORWARD));
    struct libmnt_fs *entry = NULL;
    struct stat st;
    bool found = false;

    if (device && mnt_table_parse_swaps(swaps, "/proc/swaps") >= 0)
        while (!found && mnt_table_next_fs(swaps, walk, &entry) == 0)
            found = stat(mnt_fs_get_source(entry) ?: "", &st) == 0 && st.st_rdev == device;
    mnt_free_iter(walk);
    mnt_unref_table(swaps);
    return found;
}

int swap_make(const char *node, const char *label, const StrList *options, Error *err) {
    auto_free char *labelled = str_printf("--label=%s", label ?: "");

    int r = mark_write_node(node, MARK_FILESYSTEM, "", err);
    if (r >= 0)
        r = run_with_options("mkswap", options, (const char *[]){ labelled, node, NULL }, err);
    return r < 0 ? r : mark_erase_node(node, err);
}

int swap_turn_on(const char *node, const StrList *options, Error *err) {
    auto_free char *joined = strlist_join(options, ",");
    auto_free char *given = str_printf("--options=%s", joined[0] ? joined : "defaults");

    return run_with_options("swapon", NULL, (const char *[]){ given, node, NULL }, err);
}
