#include "base/encoding.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/memory.h"
#include "base/strings.h"

char *hex_encode(const void *bytes, size_t size) {
    Buffer text = { 0 };

    for (const uint8_t *byte = bytes; size > 0; size--)
        buffer_printf(&text, "%02x", *byte++);
    return buffer_take(&text);
}

char *sha256_hex(const void *bytes, size_t size) {
    uint8_t digest[SHA256_DIGEST_LENGTH];

    if (!SHA256(bytes ?: "", size, digest))
        abort();
    return hex_encode(digest, sizeof(digest));
}

static int sink_to_digest(void *context, const char *bytes, size_t size, UNUSED Error *err) {
    if (!EVP_DigestUpdate(context, bytes, size))
        abort();
    return 0;
}

int sha256_hex_of_file(FileRange range, char **ret, Error *err) {
    EVP_MD_CTX *context = must(EVP_MD_CTX_new());
    uint8_t digest[SHA256_DIGEST_LENGTH];

    if (!EVP_DigestInit(context, EVP_sha256()))
        abort();

    int r = file_range_pour(range, sink_to_digest, context, err);
    if (!EVP_DigestFinal(context, digest, NULL))
        abort();
    EVP_MD_CTX_free(context);
    if (r >= 0)
        *ret = hex_encode(digest, sizeof(digest));
    return r;
}

char *percent_encode(const char *text, const char *keep) {
    Buffer encoded = { 0 };

    for (const char *p = text; *p; p++)
        if (strchr(LETTERS DIGITS "-._~", *p) || strchr(keep, *p))
            buffer_add(&encoded, p, 1);
        else
            buffer_printf(&encoded, "%%%02X", (uint8_t) *p);
    return buffer_take(&encoded);
}

char *base64_encode(const void *bytes, size_t size) {
    char *text = xcalloc((size + 2) / 3 * 4 + 1, 1);

    (void) EVP_EncodeBlock((unsigned char *) text, bytes, (int) size);
    return text;
}

bool base64_decode(const char *text, size_t size, Buffer *out) {
    auto_free char *terminated = str_ndup(text, size);

    /* OpenSSL would take a dash for the end, and ignore the rest. */
    if (size > INT_MAX || strspn(terminated, LETTERS DIGITS "+/=" WHITESPACE) < size)
        return false;

    auto_free unsigned char *bytes = xcalloc(size, 1);
    EVP_ENCODE_CTX *context = must(EVP_ENCODE_CTX_new());
    int most = 0, rest = 0;
    EVP_DecodeInit(context);
    bool whole = EVP_DecodeUpdate(context, bytes, &most, (const unsigned char *) text, (int) size) >= 0 &&
                 EVP_DecodeFinal(context, bytes + most, &rest) >= 0;
    EVP_ENCODE_CTX_free(context);
    if (whole)
        buffer_add(out, bytes, (size_t) most + (size_t) rest);
    return whole;
}
