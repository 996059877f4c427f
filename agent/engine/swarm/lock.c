#include "engine/swarm/lock.h"

#include <endian.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "engine/etcd/protobuf.h"

enum {
    KEY_SIZE = 32,
    NONCE_SIZE = 24,
    TAG_SIZE = 16
};
enum {
    SEALED_DATA = 2,
    SEALED_NONCE = 3
};

DEFINE_CLEANUP(BIO *, BIO_free_all)
DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)

bool swarm_key_is_locked(const char *text) {
    return strstr(text, "-----BEGIN ENCRYPTED") || strstr(text, "\nProc-Type:");
}

/* The Salsa20 function, which OpenSSL lacks: gives its state before and after the twenty rounds. */
static void salsa20(const uint32_t key[8], const uint32_t input[4], uint32_t before[16], uint32_t x[16]) {
    static const uint8_t quarters[8][4] = { { 0, 4, 8, 12 },  { 5, 9, 13, 1 },   { 10, 14, 2, 6 },
                                            { 15, 3, 7, 11 }, { 0, 1, 2, 3 },    { 5, 6, 7, 4 },
                                            { 10, 11, 8, 9 }, { 15, 12, 13, 14 } };
    static const uint8_t rotations[4] = { 7, 9, 13, 18 };
    static const uint32_t constants[4] = { 0x61707865, 0x3320646e, 0x79622d32, 0x6b206574 };

    for (size_t i = 0; i < 4; i++) {
        before[5 * i] = constants[i];
        before[1 + i] = key[i];
        before[6 + i] = input[i];
        before[11 + i] = key[4 + i];
    }
    memcpy(x, before, 16 * sizeof(uint32_t));
    for (size_t step = 0; step < 320; step++) {
        const uint8_t *quarter = quarters[step / 4 % 8];
        uint32_t sum = x[quarter[step % 4]] + x[quarter[(step + 3) % 4]];
        x[quarter[(step + 1) % 4]] ^= sum << rotations[step % 4] | sum >> (32 - rotations[step % 4]);
    }
}

static void load_words(uint32_t *words, const void *bytes, size_t count) {
    memcpy(words, bytes, count * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        words[i] = le32toh(words[i]);
}

/* NaCl's secretbox around one key, for which the first block of XSalsa20's stream is enough. */
static bool open_box(Span box, Span nonce, const Buffer *secret, uint8_t ret[KEY_SIZE]) {
    uint32_t key[8], input[6], before[16], x[16];
    uint8_t stream[64], tag[TAG_SIZE];

    if (box.size != TAG_SIZE + KEY_SIZE || nonce.size != NONCE_SIZE)
        return false;
    load_words(key, secret->data, ELEMENTS(key));
    load_words(input, nonce.bytes, ELEMENTS(input));
    salsa20(key, input, before, x);
    salsa20((uint32_t[]){ x[0], x[5], x[10], x[15], x[6], x[7], x[8], x[9] },
            (uint32_t[]){ input[4], input[5], 0, 0 }, before, x);
    for (size_t i = 0; i < sizeof(stream); i++)
        stream[i] = (uint8_t) ((x[i / 4] + before[i / 4]) >> 8 * (i % 4));
    for (size_t i = 0; i < KEY_SIZE; i++)
        ret[i] = box.bytes[TAG_SIZE + i] ^ stream[KEY_SIZE + i];
    return EVP_Q_mac(NULL, "POLY1305", NULL, NULL, NULL, stream, KEY_SIZE, box.bytes + TAG_SIZE, KEY_SIZE,
                     tag, sizeof(tag), NULL) &&
           CRYPTO_memcmp(tag, box.bytes, TAG_SIZE) == 0;
}

/* The value is a message in base64. One that is not encrypted has only its data. */
static bool open_header(const char *line, const Buffer *secret, Buffer *out) {
    const char *value = strchr(line, ':') + 1;
    uint8_t plain[2 + KEY_SIZE] = { SEALED_DATA << 3 | WIRE_BYTES, KEY_SIZE };
    auto_buffer Buffer bytes = { 0 };
    Message sealed;

    if (!base64_decode(value, strlen(value), &bytes) ||
        !message_parse((Span){ (const uint8_t *) bytes.data, bytes.size }, &sealed) ||
        !open_box(sealed.spans[SEALED_DATA], sealed.spans[SEALED_NONCE], secret, plain + 2))
        return false;

    auto_free char *text = base64_encode(plain, sizeof(plain));
    buffer_printf(out, "%.*s %s\n", (int) (value - line), line, text);
    return true;
}

static int give_password(char *password, int size, UNUSED int writing, void *secret) {
    memcpy(password, ((const Buffer *) secret)->data, (size_t) MIN(size, KEY_SIZE));
    return MIN(size, KEY_SIZE);
}

bool swarm_key_unlock(const char *text, const char *unlock_key, Buffer *out) {
    auto_free char *padded = str_printf("%s=", str_after(unlock_key, "SWMKEY-1-") ?: "");
    auto_buffer Buffer secret = { 0 };
    auto_buffer Buffer headers = { 0 };
    auto_buffer Buffer pem = { 0 };
    auto_strlist StrList lines = { 0 };

    if (!base64_decode(padded, strlen(padded), &secret) || secret.size != KEY_SIZE)
        return false;

    /* OpenSSL knows only the headers of its own older encryption. */
    strlist_split(&lines, text, "\n");
    FOR_EACH (line, &lines)
        if (str_after(*line, "raft-dek:") || str_after(*line, "raft-dek-pending:")) {
            if (!open_header(*line, &secret, &headers))
                return false;
        } else if (!strchr(*line, ':') || str_after(*line, "Proc-Type:") || str_after(*line, "DEK-Info:"))
            buffer_printf(&pem, "%s\n%s", *line, str_after(*line, "DEK-Info:") ? "\n" : "");

    CLEANUP(BIO_free_allp) BIO *input = must(BIO_new_mem_buf(buffer_text(&pem), -1));
    CLEANUP(BIO_free_allp) BIO *output = must(BIO_new(BIO_s_mem()));
    CLEANUP(EVP_PKEY_freep) EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, give_password, &secret);
    bool opened = key && PEM_write_bio_PrivateKey(output, key, NULL, NULL, 0, NULL, NULL) &&
                  BIO_write(output, "", 1) == 1;
    char *plain = NULL;

    ERR_clear_error();
    if (!opened || BIO_get_mem_data(output, &plain) <= 0)
        return false;

    int first_line = (int) strcspn(plain, "\n") + 1;
    buffer_printf(out, "%.*s%s\n%s", first_line, plain, buffer_text(&headers), plain + first_line);
    return true;
}
