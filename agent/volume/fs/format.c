#include "volume/fs/format.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>

#include "volume/disk/mark.h"
#include "volume/fs/registry.h"

static bool parse_id(const char *text, uint64_t *ret) {
    return str_to_u64(text, ret) && *ret < UINT32_MAX;
}

int top_directory_resolve(const char *owner, const char *mode, TopDirectory *top, Error *err) {
    uint64_t uid = 0, gid = 0;

    *top = (TopDirectory){ .mode = mode ? (mode_t) strtoul(mode, NULL, 8) : 0755 };
    if (!owner)
        return 0;

    auto_free char *user = str_ndup(owner, strcspn(owner, ":"));
    const char *group = strchr(owner, ':');
    bool numeric = parse_id(user, &uid);
    const struct passwd *account = numeric ? getpwuid((uid_t) uid) : getpwnam(user);
    if (!account && !numeric)
        return error_permanent(err, -ESRCH, "Owner=%s: there is no user %s; add it to the image", owner,
                               user);
    top->uid = account ? account->pw_uid : (uid_t) uid;
    top->gid = account ? account->pw_gid : (gid_t) uid;
    if (!group++)
        return 0;

    const struct group *entry = getgrnam(group);
    if (!entry && !parse_id(group, &gid))
        return error_permanent(err, -ESRCH, "Owner=%s: there is no group %s; add it to the image", owner,
                               group);
    top->gid = entry ? entry->gr_gid : (gid_t) gid;
    return 0;
}

int format_erase_spares(int fd, Error *err) {
    uint64_t size = 0;
    bool erased = false;

    int r = disk_size(fd, &size, err);
    for (const FilesystemOps *const *ops = filesystems; *ops; ops++) {
        Offsets offsets = { 0 };
        Superblock spare;

        (*ops)->guess_spares(NULL, size, &offsets);
        FOR_EACH (offset, &offsets)
            if (r >= 0 && *offset + SUPERBLOCK_MAX <= size &&
                (r = superblock_read(*ops, fd, *offset, &spare, err)) >= 0 && spare.has_magic) {
                r = disk_zero(fd, *offset, SECTOR, err);
                erased = true;
            }
        free(offsets.items);
    }
    return r < 0 || !erased ? r : disk_flush(fd, err);
}

static int read_unfinished(const FilesystemOps *ops, int fd, uint64_t offset, Superblock *super, Error *err) {
    int r = superblock_read(ops, fd, offset, super, err);

    if (r >= 0 && !(super->has_magic && super->checksum_ok && super->labelled_unfinished))
        return error_set(err, -EUCLEAN, "mkfs left no superblock where one was expected");
    return r;
}

/* A repair from a spare that still said "unfinished" would get a used file system formatted again. */
static int relabel_spares(const FilesystemOps *ops, int fd, const Superblock *primary, const char *label,
                          Error *err) {
    Offsets offsets = { 0 };
    Superblock spare;
    int r = 0;

    ops->list_spares(primary, &offsets);
    FOR_EACH (offset, &offsets)
        if (r >= 0 && (r = read_unfinished(ops, fd, *offset, &spare, err)) >= 0) {
            ops->set_label(&spare, label);
            r = disk_write_at(fd, spare.offset, spare.bytes, spare.length, err);
        }
    free(offsets.items);
    return r;
}

/* The commit is a change to one sector, which a disk writes whole or not at all. e2label would change the
 * label and the checksum, which lie in different sectors, in one write, and would leave the spares alone. */
static int commit(const FilesystemOps *ops, int fd, const char *label, Error *err) {
    Superblock primary;

    int r = disk_flush(fd, err);
    if (r >= 0)
        r = read_unfinished(ops, fd, ops->primary_offset, &primary, err);
    if (r >= 0)
        r = mark_erase(fd, err);
    if (r >= 0)
        r = relabel_spares(ops, fd, &primary, label, err);
    if (r < 0)
        return r;

    ops->set_label(&primary, label);
    r = disk_write_at(fd, primary.offset + SECTOR, primary.bytes + SECTOR, primary.length - SECTOR, err);
    if (r >= 0)
        r = disk_flush(fd, err);
    if (r >= 0)
        r = disk_write_at(fd, primary.offset, primary.bytes, SECTOR, err);
    return r < 0 ? r : disk_flush(fd, err);
}

int format_disk(const FilesystemOps *ops, const char *node, const TopDirectory *top, const char *label,
                const StrList *options, Error *err) {
    auto_fd int fd = open(node, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return error_errno(err, "cannot open it for writing");
    (void) posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);

    /* Old spares would make a cut-short mkfs look like a damaged file system. */
    int r = format_erase_spares(fd, err);
    if (r >= 0)
        r = mark_write(fd, MARK_FILESYSTEM, "", err);
    if (r >= 0)
        r = ops->make(node, top, options, err);
    return r < 0 ? r : commit(ops, fd, label ?: "", err);
}
