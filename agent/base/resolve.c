#include "base/resolve.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/strings.h"

#define PASSING (O_PATH | O_DIRECTORY | O_CLOEXEC)

enum {
    LINKS_MAX = 40
};

typedef struct Walk {
    int links;
    char refused[NAME_MAX + 1]; /* the name of a link that was not followed */
    uid_t its_owner;
} Walk;

static int fd_or_errno(int fd) {
    return fd < 0 ? -errno : fd;
}

static int walk_from(Walk *walk, int start, const char *path, int flags);

/* The target is checked before it is opened, since opening a device can do things. */
static int follow_foreign(Walk *walk, int directory, const char *name, uid_t owner, int flags) {
    auto_fd int target = openat(directory, name, O_PATH | O_CLOEXEC);
    struct stat st;

    if (target < 0 || fstat(target, &st) < 0)
        return -errno;
    if (st.st_uid != owner) {
        STR_COPY(walk->refused, name);
        walk->its_owner = owner;
        return -EPERM;
    }

    auto_free char *again = str_printf("/proc/self/fd/%d", target);
    return fd_or_errno(S_ISDIR(st.st_mode) ? openat(target, ".", flags) : open(again, flags));
}

/* In a user namespace, the machine's root goes by another number. */
static bool is_trusted(uid_t owner) {
    struct stat top;

    return owner == 0 || owner == geteuid() || (stat("/", &top) == 0 && owner == top.st_uid);
}

static int open_entry(Walk *walk, int directory, const char *name, int flags) {
    char text[PATH_MAX] = "";
    struct statfs system;
    struct stat st;

    int r = fd_or_errno(openat(directory, name, flags | O_NOFOLLOW));
    if ((r != -ELOOP && r != -ENOTDIR) || (flags & O_NOFOLLOW))
        return r;

    auto_fd int link = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (link < 0 || fstat(link, &st) < 0 || fstatfs(link, &system) < 0)
        return -errno;
    if (!S_ISLNK(st.st_mode))
        return r;

    /* These may lead to what has no name, such as a pipe. */
    if (system.f_type == PROC_SUPER_MAGIC)
        return fd_or_errno(openat(directory, name, flags));
    if (!is_trusted(st.st_uid))
        return follow_foreign(walk, directory, name, st.st_uid, flags);
    if (++walk->links > LINKS_MAX)
        return -ELOOP;
    return readlinkat(link, "", text, sizeof(text) - 1) < 0 ? -errno
                                                            : walk_from(walk, directory, text, flags);
}

static int walk_from(Walk *walk, int start, const char *path, int flags) {
    auto_strlist StrList names = { 0 };
    auto_fd int at = fd_or_errno(openat(start, path[0] == '/' ? "/" : ".", PASSING));

    strlist_split(&names, path, "/");
    if (str_ends_with(path, "/"))
        strlist_add(&names, ".");
    for (size_t i = 0; at >= 0 && i < names.count; i++) {
        auto_fd int directory = take_fd(&at);
        at = open_entry(walk, directory, names.items[i], i + 1 < names.count ? PASSING : flags);
    }
    return take_fd(&at);
}

static int resolve(const char *path, int flags, const char *verb, const char *object, Error *err) {
    struct open_how how = { .flags = (unsigned) flags | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };
    Walk walk = { 0 };

    /* Most paths have no link. The walk also stands in where a system call filter forbids openat2(). */
    int r = fd_or_errno((int) syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how)));
    if (r < 0 && r != -ENOENT)
        r = path[0] ? walk_from(&walk, AT_FDCWD, path, flags | O_CLOEXEC) : -ENOENT;
    if (walk.refused[0])
        return error_permanent(
            err, -EPERM,
            "cannot %s %s: the link \"%s\" belongs to user %u, but what it leads to does not; "
            "if you made that link, give it to root with chown -h",
            verb, object, walk.refused, (unsigned) walk.its_owner);
    return r < 0 ? error_code(err, r, "cannot %s %s", verb, object) : r;
}

int path_open(const char *path, int flags, const char *verb, Error *err) {
    return resolve(path, flags, verb, path, err);
}

void place_clear(Place *place) {
    close_fd(&place->directory);
}

int place_open(const char *path, const char *verb, Place *ret, Error *err) {
    const char *slash = strrchr(path, '/');
    auto_free char *parent = slash ? str_ndup(path, (size_t) (slash + 1 - path)) : str_dup(".");

    int fd = resolve(parent, PASSING, verb, path, err);
    if (fd < 0)
        return fd;
    *ret = (Place){ fd, slash ? slash + 1 : path };
    return 0;
}
