/* Large objects: the checks and limits that are the same on every store. */
#include <inttypes.h>

#include "store/backends.h"
#include "store/store.h"

typedef struct Download {
    const char *key;
    int fd;
    uint64_t size;
} Download;

static int check_size(const char *key, uint64_t size, Error *err) {
    if (size > STORE_LARGE_MAX)
        return error_permanent(err, -EFBIG, "%s is larger than the limit of %" PRIu64 " GiB", key,
                               STORE_LARGE_MAX / MIB / 1024);
    return 0;
}

int store_upload(Store *store, const char *key, FileRange content, Error *err) {
    int r = store_check_object(key, 0, err);

    if (r >= 0)
        r = check_size(key, content.size, err);
    return r < 0 ? r : store->ops->upload(store, key, content, err);
}

static int save_piece(void *context, const char *bytes, size_t size, Error *err) {
    Download *download = context;

    download->size += size;
    int r = check_size(download->key, download->size, err);
    return r < 0 ? r : sink_to_fd(&download->fd, bytes, size, err);
}

int store_download(Store *store, const char *key, int fd, Error *err) {
    Download download = { .key = key, .fd = fd };
    int r = store_check_object(key, 0, err);

    return r < 0 ? r : store->ops->download(store, key, save_piece, &download, err);
}

int store_remove(Store *store, const char *key, Error *err) {
    int r = store_check_object(key, 0, err);

    return r < 0 ? r : store->ops->remove(store, key, err);
}

int store_list(Store *store, const char *directory, StrList *names, Error *err) {
    auto_strlist StrList found = { 0 };

    int r = store_check_object(directory, 0, err);
    if (r >= 0)
        r = store->ops->list(store, directory, &found, err);
    if (r < 0)
        return r;
    if (found.count > STORE_LIST_MAX)
        return error_permanent(err, -E2BIG, "%s has more than %d objects under %s; move some away",
                               store->url, STORE_LIST_MAX, directory);

    FOR_EACH (name, &found)
        if (store_key_is_valid(*name) && !strchr(*name, '/'))
            strlist_add(names, *name);
    strlist_sort(names);
    return 0;
}
