#include "store/backends.h"

enum {
    KEY_SIZE_MAX = 512
};

bool store_key_is_valid(const char *key) {
    auto_free char *fenced = str_printf("/%s/", key);

    /* No part is empty or starts with a dot: that rules out "..", and leaves such names to the back ends. */
    return str_only(key, LETTERS DIGITS "._-/") && strlen(key) <= KEY_SIZE_MAX && !strstr(fenced, "//") &&
           !strstr(fenced, "/.");
}

int store_check_object(const char *key, size_t size, Error *err) {
    if (!store_key_is_valid(key))
        return error_fatal(err, -EINVAL, "%s cannot name an object in a store", key);
    if (size > STORE_OBJECT_MAX)
        return error_fatal(err, -EFBIG, "%s is larger than the limit of %zu KiB", key,
                           STORE_OBJECT_MAX / KIB);
    return 0;
}
