#include "roster/document.h"

enum {
    READS_MAX = 3
};

int document_read(Store *store, const char *key, json_object **ret, char **ret_version, Error *err) {
    auto_free char *earlier = NULL;

    for (unsigned reads = 0; reads < READS_MAX; reads++) {
        auto_buffer Buffer text = { 0 };
        free(TAKE(*ret_version));
        int r = store->ops->get(store, key, &text, ret_version, err);
        if (r != STORE_FOUND || json_parse_buffer(&text, ret, err) >= 0)
            return r;
        if (str_eq(earlier, buffer_text(&text)))
            return error_permanent(err, -EBADMSG, "%s/%s is damaged (%s)", store->url, key, err->text);
        str_replace(&earlier, buffer_text(&text));
    }
    return error_set(err, -EAGAIN, "the replies for %s/%s keep arriving incomplete", store->url, key);
}
