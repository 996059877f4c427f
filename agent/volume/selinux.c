#include "volume/selinux.h"

#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/files.h"
#include "base/log.h"
#include "io/process.h"
#include "volume/layout.h"

static bool is_unlabelled(const char *path) {
    char label[256] = "";

    return getxattr(path, "security.selinux", label, sizeof(label) - 1) < 0
               ? errno == ENODATA
               : strstr(label, ":unlabeled_t") != NULL;
}

/* A new subdirectory for Bind= has inherited the label of the top directory. */
static bool is_empty(const char *path) {
    auto_strlist StrList entries = { 0 };

    return directory_list(path, &entries, &(Error){ 0 }) >= 0 &&
           entries.count == strlist_has(&entries, "lost+found");
}

int selinux_label_volume(const VolumeConfig *volume, Error *err) {
    auto_mount_points MountPoints points = mount_points_of(volume);
    auto_strlist StrList argv = { 0 };
    struct statvfs st;

    FOR_EACH (option, &volume->options)
        if (str_after(*option, "context=") || str_after(*option, "rootcontext="))
            return 0;
    /* Debian's kernels have SELinux on with no policy loaded, and then it has no classes. */
    if (access("/sys/fs/selinux/class/file", F_OK) < 0)
        return 0;

    strlist_split(&argv, "restorecon -F", " ");
    FOR_EACH (point, &points) {
        auto_free char *lost = path_join(point->path, "lost+found");
        if (statvfs(point->path, &st) < 0 || (st.f_flag & ST_RDONLY))
            continue;
        if (is_unlabelled(lost))
            strlist_add(&argv, lost);
        if (is_unlabelled(point->path) || is_empty(point->path))
            strlist_add(&argv, point->path);
    }

    auto_free char *program = program_find("restorecon");
    if (argv.count > 2 && !program) {
        log_warning("%s gets no SELinux label, since restorecon is not installed", volume->where);
        return 0;
    }

    int r = argv.count > 2 ? process_check(&(Command){ .argv = (const char *const *) argv.items }, err) : 0;
    return r < 0 ? error_wrap(err, r, "cannot give %s its SELinux label", volume->where) : 0;
}

void selinux_label_device_link(const char *link) {
    char label[256];

    ssize_t size = getxattr("/dev", "security.selinux", label, sizeof(label));
    if (size > 0)
        (void) lsetxattr(link, "security.selinux", label, (size_t) size, 0);
}
