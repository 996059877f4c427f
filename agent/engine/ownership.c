#include "engine/ownership.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/resolve.h"

#define ITSELF (O_PATH | O_NOFOLLOW | O_CLOEXEC)

static int give(const NewOwner *to, int fd, const char *path, Error *err) {
    if (fchownat(fd, "", to->uid, to->gid, AT_EMPTY_PATH) < 0)
        return error_errno(err, "cannot give %s to the engine's user", path);
    return 0;
}

/* The user's number can differ in the next image. A directory goes after its content, so that it marks a
 * finished job, and so that the user cannot add to what is still to be given. */
static int give_content(const NewOwner *to, int directory, const char *path, dev_t device, Error *err) {
    auto_strlist StrList names = { 0 };

    int r = directory_list_fd(directory, path, &names, err);
    for (size_t i = 0; r >= 0 && i < names.count; i++) {
        auto_free char *child = path_join(path, names.items[i]);
        auto_fd int fd = openat(directory, names.items[i], ITSELF);
        struct stat st;

        if (fd < 0 || fstat(fd, &st) < 0)
            return error_errno(err, "cannot look at %s", child);
        if (st.st_uid == to->uid || S_ISLNK(st.st_mode))
            continue;
        if (S_ISDIR(st.st_mode) && st.st_dev == device)
            r = give_content(to, fd, child, device, err);
        if (r >= 0)
            r = give(to, fd, child, err);
    }
    return r;
}

static int check_familiar(const NewOwner *to, int fd, const struct stat *st, const char *path, Error *err) {
    auto_free char *parent = path_parent(path);
    auto_strlist StrList familiar = { 0 };
    auto_strlist StrList names = { 0 };

    if (!S_ISDIR(st->st_mode))
        return error_permanent(err, -EPERM,
                               "%s belongs to the engine's user, so muster gives away no file in it; if you "
                               "changed its owner, give it back to root",
                               parent);

    int r = directory_list_fd(fd, path, &names, err);
    if (r < 0)
        return r;
    strlist_split(&familiar, to->familiar_names ?: "", " ");
    FOR_EACH (name, &names) {
        const char *cut_short = strstr(*name, TEMPORARY_MARK);
        auto_free char *meant = str_ndup(*name, cut_short ? (size_t) (cut_short - *name) : strlen(*name));
        if (!strlist_has(&familiar, meant))
            return error_permanent(
                err, -EPERM,
                "%s holds %s, and may be another directory that the engine's user has renamed; "
                "if it is the right one, give it to that user with chown",
                path, *name);
    }
    return 0;
}

static int check_link(const NewOwner *to, const Place *link, const char *path, Error *err) {
    struct stat st;

    if (fstatat(link->directory, link->name, &st, 0) < 0 || !S_ISDIR(st.st_mode) || st.st_uid == to->uid)
        return 0;
    return error_permanent(err, -EPERM,
                           "%s is a link, and muster gives nothing to the engine's user through one; set "
                           "DataDirectory= to the directory itself, or give that to the user with chown",
                           path);
}

static int change_owner(const NewOwner *to, const char *path, bool with_content, Error *err) {
    struct stat st, parent;
    PLACE(place);

    int r = place_open(path, "give away", &place, err);
    if (r < 0)
        return r == -ENOENT ? 0 : r;

    auto_fd int fd = openat(place.directory, place.name, ITSELF);
    if (fd < 0 || fstat(fd, &st) < 0 || fstat(place.directory, &parent) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot look at %s", path);
    if (S_ISLNK(st.st_mode))
        return check_link(to, &place, path, err);
    if (st.st_uid == to->uid)
        return 0;

    if (parent.st_uid == to->uid && st.st_uid == 0)
        r = check_familiar(to, fd, &st, path, err);
    if (r >= 0 && with_content && S_ISDIR(st.st_mode))
        r = give_content(to, fd, path, st.st_dev, err);
    return r < 0 ? r : give(to, fd, path, err);
}

int chown_path(const NewOwner *to, const char *path, Error *err) {
    return change_owner(to, path, false, err);
}

int chown_tree(const NewOwner *to, const char *path, Error *err) {
    return change_owner(to, path, true, err);
}
