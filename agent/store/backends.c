#include "store/backends.h"

#include "base/random.h"

enum {
    KEY_SIZE_MAX = 512,
    WRITE_TRIES = 4
};

bool store_key_is_valid(const char *key) {
    auto_free char *fenced = str_printf("/%s/", key);

    /* No part is empty or starts with a dot: that rules out "..", and leaves such names to the back ends. */
    return str_only(key, LETTERS DIGITS "._-/") && strlen(key) <= KEY_SIZE_MAX && !strstr(fenced, "//") &&
           !strstr(fenced, "/.");
}

int store_check_object(const char *key, size_t size, Error *err) {
    if (!store_key_is_valid(key))
        return error_permanent(err, -EINVAL, "%s cannot name an object in a store", key);
    if (size > STORE_OBJECT_MAX)
        return error_permanent(err, -EFBIG, "%s is larger than the limit of %zu KiB", key,
                               STORE_OBJECT_MAX / KIB);
    return 0;
}

bool store_pause_for_retry(unsigned *tries, int result, const Error *err) {
    if (result >= 0 || result == -EACCES || err->permanent || ++*tries == WRITE_TRIES)
        return false;

    /* Cloud Storage and R2 take one write a second to one object. */
    Usec pause = *tries * (result == -EBUSY ? SECOND : 200 * MSEC);
    clock_sleep(pause + random_u64() % (pause / 2));
    return true;
}

int store_found(const Buffer *content, const char *version, Buffer *body, char **ret_version) {
    buffer_clear(body);
    buffer_add(body, content->data, content->size);
    if (ret_version)
        *ret_version = str_dup(version);
    return STORE_FOUND;
}

static const char *after_scheme(const char *url) {
    return url + strcspn(url, ":") + strlen("://");
}

char *store_url_bucket(const char *url) {
    return str_ndup(after_scheme(url), strcspn(after_scheme(url), "/"));
}

char *store_url_prefix(const char *url) {
    const char *slash = strchr(after_scheme(url), '/');

    if (!slash || !slash[1])
        return str_dup("");
    return str_ndup(slash + 1, strlen(slash + 1) - (slash[2] && str_ends_with(slash, "/")));
}

char *store_full_key(const char *prefix, const char *key) {
    return prefix[0] ? path_join(prefix, key) : str_dup(key);
}

int store_list_pages(Store *store, const char *root, const char *directory, PageReader reader, StrList *names,
                     Error *err) {
    auto_free char *parent = store_full_key(root, directory);
    auto_free char *prefix = path_join(parent, "");

    return pages_read(store->url, STORE_LIST_MAX + 1, reader, &(StoreListing){ store, prefix, names }, err);
}

int store_check_prefix(const char *url, const char *form, Error *err) {
    auto_free char *prefix = store_url_prefix(url);

    if (prefix[0] && !store_key_is_valid(prefix))
        return error_permanent(
            err, -EINVAL,
            "expected %s, with a prefix of at most %d letters, digits and ._-/ in which no part "
            "is empty or starts with a dot",
            form, KEY_SIZE_MAX);
    return 0;
}
