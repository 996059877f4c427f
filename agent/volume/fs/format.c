#include "volume/fs/format.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>

#include "volume/fs/registry.h"

#define SECTOR 512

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

static int write_at(int fd, uint64_t offset, const uint8_t *bytes, size_t size, Error *err) {
    ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, bytes, size, (off_t) offset));

    return written == (ssize_t) size ? 0 : error_code(err, written < 0 ? -errno : -EIO, "cannot write");
}

static int flush(int fd, Error *err) {
    return fsync(fd) < 0 ? error_errno(err, "cannot flush") : 0;
}

/* After wipefs, the old spares would make a cut-short mkfs look like a damaged file system. */
static int erase_old_spares(int fd, Error *err) {
    static const uint8_t zeros[SECTOR];
    uint64_t size = (uint64_t) MAX(lseek(fd, 0, SEEK_END), 0);
    bool erased = false;
    int r = 0;

    for (const FilesystemOps *const *ops = filesystems; *ops; ops++) {
        Offsets offsets = { 0 };
        Superblock spare;

        (*ops)->guess_spares(NULL, size, &offsets);
        FOR_EACH (offset, &offsets)
            if (r >= 0 && *offset + SUPERBLOCK_MAX <= size &&
                (r = superblock_read(*ops, fd, *offset, &spare, err)) >= 0 && spare.has_magic) {
                r = write_at(fd, *offset, zeros, sizeof(zeros), err);
                erased = true;
            }
        free(offsets.items);
    }
    return r < 0 || !erased ? r : flush(fd, err);
}

static int read_unfinished(const FilesystemOps *ops, int fd, uint64_t offset, Superblock *super, Error *err) {
    int r = superblock_read(ops, fd, offset, super, err);

    if (r >= 0 && !(super->has_magic && super->checksum_ok && super->labelled_unfinished))
        return error_set(err, -EUCLEAN, "mkfs left no superblock where one was expected");
    return r;
}

/* A repair from a spare that still said "unfinished" would get a used file system formatted again. */
static int relabel_spares(const FilesystemOps *ops, int fd, const Superblock *primary, Error *err) {
    Offsets offsets = { 0 };
    Superblock spare;
    int r = 0;

    ops->list_spares(primary, &offsets);
    FOR_EACH (offset, &offsets)
        if (r >= 0 && (r = read_unfinished(ops, fd, *offset, &spare, err)) >= 0) {
            ops->clear_label(&spare);
            r = write_at(fd, spare.offset, spare.bytes, spare.length, err);
        }
    free(offsets.items);
    return r;
}

/* The commit is a change to one sector, which a disk writes whole or not at all. e2label would change the
 * label and the checksum, which lie in different sectors, in one write, and would leave the spares alone. */
static int commit(const FilesystemOps *ops, int fd, Error *err) {
    Superblock primary;

    /* mkfs.xfs writes around the page cache. */
    int r = flush(fd, err);
    (void) posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    if (r >= 0)
        r = read_unfinished(ops, fd, ops->primary_offset, &primary, err);
    if (r >= 0)
        r = relabel_spares(ops, fd, &primary, err);
    if (r < 0)
        return r;

    ops->clear_label(&primary);
    r = write_at(fd, primary.offset + SECTOR, primary.bytes + SECTOR, primary.length - SECTOR, err);
    if (r >= 0)
        r = flush(fd, err);
    if (r >= 0)
        r = write_at(fd, primary.offset, primary.bytes, SECTOR, err);
    return r < 0 ? r : flush(fd, err);
}

int format_disk(const FilesystemOps *ops, const char *node, const TopDirectory *top, Error *err) {
    auto_fd int fd = open(node, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return error_errno(err, "cannot open it for writing");
    (void) posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);

    int r = erase_old_spares(fd, err);
    if (r >= 0)
        r = ops->make(node, top, err);
    return r < 0 ? r : commit(ops, fd, err);
}
