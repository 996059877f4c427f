#include "engine/foreign.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/files.h"

char *foreign_find_process(const char *open_file) {
    CLEANUP(globfree) glob_t open_files = { 0 };
    struct stat wanted, st;

    if (stat(open_file, &wanted) < 0 || glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &open_files) != 0)
        return NULL;
    for (char **file = open_files.gl_pathv; *file; file++)
        if (stat(*file, &st) == 0 && st.st_dev == wanted.st_dev && st.st_ino == wanted.st_ino)
            return str_ndup(*file, (size_t) (strstr(*file, "/fd/") - *file));
    return NULL;
}

/* The links `root` and `cwd` belong to the process's user, so file_read() would not follow them. */
void foreign_read(const char *process, const char *name, StrList *out) {
    auto_free char *path = path_join(process, name);
    auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    auto_buffer Buffer text = { 0 };

    if (fd >= 0)
        (void) fd_read_all(fd, path, MIB, &text, &(Error){ 0 });
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        strlist_split(out, text.data + at, "\n");
}
