#include "cloud/pages.h"

#include "base/strings.h"

enum {
    PAGES_MAX = 200,
    ENTRIES_MAX = 100000
};

int pages_read(const char *action, size_t enough, PageReader reader, void *context, Error *err) {
    auto_free char *token = NULL;
    size_t entries = 0;

    for (unsigned page = 0; page < PAGES_MAX; page++) {
        int r = reader(context, &token, err);
        if (r < 0)
            return r;
        entries += (size_t) r;
        if (entries > ENTRIES_MAX)
            return error_set(err, -E2BIG, "%s: the listing has more than %d entries", action, ENTRIES_MAX);
        if (str_empty(token) || (enough && entries >= enough))
            return 0;
    }
    return error_set(err, -E2BIG, "%s: the listing has more than %d pages", action, PAGES_MAX);
}
