#include <openssl/pem.h>

#include "engine/swarm/lock.h"
#include "unit.h"

/* libsodium's crypto_secretbox_easy() sealed the bytes 200 to 231, with the key 0 to 31 and the nonce 100 to
 * 123. */
#define UNLOCK_KEY "SWMKEY-1-AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8"
#define SEALED                                                                                               \
    "CAESMMfKZaswYtWjhhPuikcxd1jKcFMC9nsAJmAs8UfjUXXP5nPifDh7lcRG7aB37m4vbxoYZGVmZ2hpamtsbW5vcHFyc3R1dnd4eX" \
    "p7"
#define PLAIN "EiDIycrLzM3Oz9DR0tPU1dbX2Nna29zd3t/g4eLj5OXm5w=="

/* A key file as dockerd writes it under autolock. */
static char *locked_file(EVP_PKEY *key, const char *sealed) {
    BIO *output = BIO_new(BIO_s_mem());
    uint8_t password[32];
    char *pem = NULL;

    for (size_t i = 0; i < sizeof(password); i++)
        password[i] = (uint8_t) i;
    assert_true(PEM_write_bio_PrivateKey_traditional(output, key, EVP_aes_256_cbc(), password,
                                                     sizeof(password), NULL, NULL));
    assert_true(BIO_write(output, "", 1) == 1 && BIO_get_mem_data(output, &pem) > 0);

    const char *body = strstr(pem, "\n\n");
    char *text = str_printf("%.*s\nkek-version: 7\nraft-dek: %s%s", (int) (body - pem), pem, sealed, body);
    BIO_free(output);
    return text;
}

TEST(the_unlock_key_opens_the_key_of_the_log_and_the_private_key) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    auto_free char *text = locked_file(key, SEALED);
    auto_buffer Buffer opened = { 0 };

    assert_true(swarm_key_is_locked(text));
    assert_true(swarm_key_unlock(text, UNLOCK_KEY, &opened));
    assert_false(swarm_key_is_locked(buffer_text(&opened)));
    assert_contains(buffer_text(&opened), "-----\nraft-dek: " PLAIN "\n\n");

    /* With its version, dockerd would take the file for locked already. */
    assert_null(strstr(buffer_text(&opened), "kek-version"));

    auto_free char *pem =
        str_printf("-----BEGIN " PEM_STRING_PKCS8INF "-----%s", strstr(buffer_text(&opened), "\n\n") + 1);
    BIO *input = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *found = PEM_read_bio_PrivateKey(input, NULL, NULL, NULL);
    assert_int_equal(EVP_PKEY_eq(key, found), 1);
    EVP_PKEY_free(found);
    EVP_PKEY_free(key);
    BIO_free(input);
}

TEST(a_wrong_key_or_a_changed_header_opens_nothing) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    char changed[] = SEALED, wrong[] = UNLOCK_KEY;
    auto_buffer Buffer opened = { 0 };

    changed[40] = wrong[20] = '0';
    auto_free char *text = locked_file(key, SEALED);
    auto_free char *damaged = locked_file(key, changed);
    assert_false(swarm_key_unlock(text, wrong, &opened));
    assert_false(swarm_key_unlock(text, "", &opened));
    assert_false(swarm_key_unlock(damaged, UNLOCK_KEY, &opened));
    assert_int_equal(opened.size, 0);
    EVP_PKEY_free(key);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_unlock_key_opens_the_key_of_the_log_and_the_private_key),
        cmocka_unit_test(a_wrong_key_or_a_changed_header_opens_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
