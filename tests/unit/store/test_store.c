#include "unit.h"

#include <openssl/evp.h>

#include "base/memory.h"
#include "store/s3.h"
#include "store/store.h"

TEST(store_urls_are_checked_offline) {
    const char *const good[] = { "file:///srv/muster", "file:///srv/my store/", "s3://abc", "s3://abc/",
                                 "s3://a.b-c/prod/etcd/" };
    const char *const bad[] = { "",
                                "/srv/muster",
                                "file://srv",
                                "file:///",
                                "files:///srv",
                                "s3://",
                                "s3://ab",
                                "s3://Acme/x",
                                "s3://-abc",
                                "s3://abc//",
                                "s3://abc//x",
                                "s3://abc/x//",
                                "s3://abc/../x",
                                "s3://abc/a b",
                                "s3://key:secret@abc/x" };
    Error err;

    for (size_t i = 0; i < ELEMENTS(good); i++)
        assert_int_equal(store_check_url(good[i], &err), 0);
    for (size_t i = 0; i < ELEMENTS(bad); i++) {
        assert_true(store_check_url(bad[i], &err) < 0 && err.permanent);
        assert_contains(err.text, "expected ");
        assert_null(strstr(err.text, "secret"));
    }
}

typedef enum {
    HONEST,
    TAKES_STALE_WRITES,
    CREATES_TWICE,
    REPLACES_THE_MISSING,
    REFUSES_EVERY_SWAP
} Flaw;

/* In memory, with the content as its version. */
typedef struct FlawedStore {
    Store store;
    Flaw flaw;
    json_object *objects;
    int puts_until_lost_reply;
} FlawedStore;

static int flawed_get(Store *store, const char *key, UNUSED Buffer *body, char **ret_version,
                      UNUSED Error *err) {
    *ret_version = str_dup(json_get_string(((FlawedStore *) store)->objects, key));
    return *ret_version ? STORE_FOUND : STORE_ABSENT;
}

static int flawed_put(Store *store, const char *key, const char *body, UNUSED size_t size,
                      const char *version, Error *err) {
    FlawedStore *self = (FlawedStore *) store;
    const char *current = json_get_string(self->objects, key);
    Flaw needed = !version ? CREATES_TWICE : !current ? REPLACES_THE_MISSING : TAKES_STALE_WRITES;
    bool takes =
        str_eq(current, version) ? !(version && self->flaw == REFUSES_EVERY_SWAP) : self->flaw == needed;

    if (takes)
        json_set_string(self->objects, key, body);
    if (--self->puts_until_lost_reply == 0)
        return error_set(err, -EIO, "no reply");
    return takes ? STORE_WRITTEN : STORE_CONFLICT;
}

TEST(only_an_honest_store_passes_the_proof_whichever_reply_is_lost) {
    static const StoreOps ops = { .get = flawed_get, .put = flawed_put };
    char url[] = "flawed://";

    for (Flaw flaw = HONEST; flaw <= REFUSES_EVERY_SWAP; flaw++)
        for (int lost = 0; lost <= 5; lost++) {
            auto_json json_object *objects = json_new_object();
            FlawedStore store = { { &ops, url }, flaw, objects, lost };
            Error err = { 0 };

            assert_int_equal(store_prove(&store.store, "n1", &err) == 0, flaw == HONEST && lost == 0);
            store.puts_until_lost_reply = 0;
            assert_int_equal(store_prove(&store.store, "n1", &err) == 0, flaw == HONEST);
            assert_int_equal(err.permanent, flaw != HONEST && flaw != REFUSES_EVERY_SWAP);
        }
}

TEST(an_upload_has_its_md5_though_the_machine_allows_only_fips_algorithms) {
    assert_true(EVP_default_properties_enable_fips(NULL, 1));
    assert_null(EVP_MD_fetch(NULL, "MD5", NULL));
    auto_free char *md5 = s3_content_md5(&(HttpRequest){ .body = "abc", .body_size = 3 });
    assert_true(EVP_default_properties_enable_fips(NULL, 0));
    assert_string_equal(md5, "kAFQmDzST7DWlj99KOF/cg==");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_upload_has_its_md5_though_the_machine_allows_only_fips_algorithms),
        cmocka_unit_test(store_urls_are_checked_offline),
        cmocka_unit_test(only_an_honest_store_passes_the_proof_whichever_reply_is_lost),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
