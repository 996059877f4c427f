#include "engine/remains.h"

#include <sys/stat.h>

#include "base/files.h"

int tree_holds_files(const char *path, Error *err) {
    auto_strlist StrList pending = { 0 };

    strlist_add(&pending, path);
    for (size_t i = 0; i < pending.count; i++) {
        auto_strlist StrList names = { 0 };

        int r = directory_list(pending.items[i], &names, err);
        if (r < 0 && r != -ENOENT)
            return r;
        FOR_EACH (name, &names) {
            auto_free char *child = path_join(pending.items[i], *name);
            struct stat st;
            if (lstat(child, &st) == 0 ? !S_ISDIR(st.st_mode) : errno != ENOENT)
                return 1;
            strlist_add(&pending, child);
        }
    }
    return 0;
}
