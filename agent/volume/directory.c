#include "volume/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/files.h"

DEFINE_CLEANUP(DIR *, closedir)
DEFINE_CLEANUP(FILE *, fclose)

int directory_check_mountable(const char *path, Error *err) {
    for (size_t end = 0; path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        auto_free char *part = str_ndup(path, end);
        struct stat st;

        if (lstat(part, &st) < 0)
            return errno == ENOENT ? 0 : error_errno(err, "cannot look at %s", part);
        if (S_ISLNK(st.st_mode))
            return error_permanent(err, -ELOOP,
                                   "cannot mount at %s: %s is a symbolic link; name the real directory", path,
                                   part);
        if (!S_ISDIR(st.st_mode))
            return error_permanent(err, -ENOTDIR, "cannot mount at %s: %s is not a directory", path, part);
    }
    return 0;
}

/* A process in a container may know another directory by the same name; hence the device. */
static char *link_within(int directory_fd, const char *name, const char *path, dev_t device) {
    char target[PATH_MAX];
    ssize_t size = readlinkat(directory_fd, name, target, sizeof(target) - 1);
    struct stat st;

    if (size <= 0)
        return NULL;
    target[size] = '\0';
    return path_within(target, path) && fstatat(directory_fd, name, &st, 0) == 0 && st.st_dev == device
               ? str_dup(target)
               : NULL;
}

static char *mapping_within(const char *process, const char *path) {
    auto_free char *maps_path = path_join(process, "maps");
    CLEANUP(fclosep) FILE *maps = fopen(maps_path, "re");
    auto_free char *line = NULL;
    size_t capacity = 0;

    while (maps && getline(&line, &capacity, maps) > 0) {
        char *file = strchr(line, '/');
        if (file && path_within(str_trim(file), path))
            return str_dup(file);
    }
    return NULL;
}

static char *file_in_use(const char *process, const char *path, dev_t device, bool has_files) {
    auto_free char *fds_path = path_join(process, "fd");
    CLEANUP(closedirp) DIR *fds = opendir(fds_path);
    char *file = fds ? link_within(dirfd(fds), "../cwd", path, device) : NULL;

    for (const struct dirent *entry; fds && !file && (entry = readdir(fds));)
        if (entry->d_name[0] != '.')
            file = link_within(dirfd(fds), entry->d_name, path, device);
    return file || !has_files ? file : mapping_within(process, path);
}

char *directory_find_user(const char *path) {
    auto_strlist StrList entries = { 0 };
    auto_strlist StrList processes = { 0 };
    struct stat st;
    Error ignored;

    if (stat(path, &st) < 0)
        return NULL;
    (void) directory_list(path, &entries, &ignored);
    (void) directory_list("/proc", &processes, &ignored);
    FOR_EACH (pid, &processes) {
        auto_free char *process = path_join("/proc", *pid);
        auto_free char *file =
            str_only(*pid, DIGITS) ? file_in_use(process, path, st.st_dev, entries.count) : NULL;
        if (file) {
            auto_free char *name_path = path_join(process, "comm");
            auto_free char *name = file_read_line(name_path);
            return str_printf("process %s (%s) has %s open", *pid, name ?: "gone", file);
        }
    }
    return NULL;
}

/* A private copy of the parent's mount comes without the mounts on top of it. */
size_t directory_count_hidden(const char *path) {
    auto_free char *parent = path_parent(path);
    auto_fd int copy = (int) syscall(SYS_open_tree, AT_FDCWD, parent, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    auto_free char *beneath = str_printf("/proc/self/fd/%d%s", copy, strrchr(path, '/'));
    auto_strlist StrList entries = { 0 };
    Error ignored;

    return copy >= 0 && directory_list(beneath, &entries, &ignored) >= 0 ? entries.count : 0;
}
