/* Some S3 look-alikes take a conditional write and ignore its condition. On one, every node would win. */
#include "base/random.h"
#include "store/backends.h"
#include "store/store.h"

/* Every write has new content, so that no version comes round again. */
static int write_noise(Store *store, const char *key, const char *version, Error *err) {
    auto_free char *noise = random_token();
    unsigned tries = 0;
    int r;

    do
        r = store->ops->put(store, key, noise, strlen(noise), version, err);
    while (r == -EBUSY && store_pause_for_retry(&tries, r, err));
    return r;
}

/* Replaces the scratch object, whatever an earlier try left there, and gives the version that it had. */
static int swap(Store *store, const char *key, char **ret_old_version, Error *err) {
    auto_buffer Buffer ignored = { 0 };

    int r = store->ops->get(store, key, &ignored, ret_old_version, err);
    if (r >= 0)
        r = write_noise(store, key, *ret_old_version, err);
    if (r == STORE_CONFLICT)
        return error_set(err, -EAGAIN, "%s refused a write to %s whose condition should have held",
                         store->url, key);
    return r;
}

static int expect_refusal(Store *store, const char *key, const char *version, const char *offence,
                          Error *err) {
    int r = write_noise(store, key, version, err);

    if (r == STORE_WRITTEN)
        return error_permanent(
            err, -EOPNOTSUPP,
            "%s ignores the conditions on writes (%s), so it cannot keep two nodes from both "
            "founding; use another Store=",
            store->url, offence);
    return r;
}

int store_prove(Store *store, const char *node_id, Error *err) {
    auto_free char *key = str_printf("probe/node-%s", node_id);
    auto_free char *stale = NULL;

    int r = swap(store, key, &stale, err);
    if (r >= 0 && !stale)
        r = swap(store, key, &stale, err);
    if (r < 0)
        return r;
    if (!stale)
        return error_set(err, -EAGAIN, "%s does not show %s, which was just written", store->url, key);

    /* A new name each time: a faulty store creates this object, and would pass a second try. */
    auto_free char *nonce = random_token();
    auto_free char *missing = str_printf("probe/missing-%s", nonce);

    r = expect_refusal(store, key, stale, "it took a stale write", err);
    if (r >= 0)
        r = expect_refusal(store, key, NULL, "it created an object twice", err);
    if (r >= 0)
        r = expect_refusal(store, missing, stale, "it replaced an object that was not there", err);
    return r;
}
