#include "store/store.h"

#include "store/backends.h"

static const StoreOps *const backends[] = { &store_file, &store_s3, &store_azblob, &store_gcs };

/* Errors do not quote the URL: people put keys into them. */
static int find_backend(const char *url, const StoreOps **ret, Error *err) {
    auto_strlist StrList forms = { 0 };

    for (size_t i = 0; i < ELEMENTS(backends); i++) {
        const char *rest = str_after(url, backends[i]->scheme);
        if (rest && str_after(rest, "://")) {
            *ret = backends[i];
            return backends[i]->check_url(url, err);
        }
        strlist_add(&forms, backends[i]->form);
    }

    auto_free char *choices = strlist_join(&forms, " or ");
    return error_permanent(err, -EINVAL, "expected %s", choices);
}

int store_check_url(const char *url, Error *err) {
    const StoreOps *ops = NULL;

    return find_backend(url, &ops, err);
}

int store_open(const char *url, const Config *config, const Node *node, Store **ret, Error *err) {
    const StoreOps *ops = NULL;

    int r = find_backend(url, &ops, err);
    if (r < 0)
        return r;
    *ret = ops->open(url, config, node);
    **ret = (Store){ ops, str_dup(url), store_url_bucket(url), store_url_prefix(url) };
    return 0;
}

void store_close(Store *store) {
    if (!store)
        return;
    free(store->url);
    free(store->bucket);
    free(store->prefix);
    store->ops->close(store);
}
