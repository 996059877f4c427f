#include "cloud/aws/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/encoding.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

/* Appends "name value" for each header, in AWS's order: a space sorts before anything in a name. */
static void normalise_headers(const StrList *headers, StrList *out) {
    FOR_EACH (header, headers) {
        size_t name_size = strcspn(*header, ":");
        auto_free char *name = str_lower(str_ndup(*header, name_size));
        auto_strlist StrList words = { 0 };

        strlist_split(&words, *header + name_size + 1, " \t");

        auto_free char *value = strlist_join(&words, " ");
        strlist_addf(out, "%s %s", name, value);
    }
    strlist_sort(out);
}

static char *hash_canonical_request(const Sigv4Request *request, const char *target, const StrList *headers,
                                    const char *body_hash, Buffer *signed_names) {
    const char *query = strchrnul(target, '?');
    auto_free char *path = str_ndup(target, (size_t) (query - target));
    auto_free char *canonical_path =
        str_eq(request->service, "s3") ? str_dup(path) : percent_encode(path, "/");
    auto_strlist StrList lines = { 0 };
    auto_buffer Buffer text = { 0 };

    buffer_printf(&text, "%s\n%s\n%s\n", request->method, canonical_path, *query ? query + 1 : "");
    normalise_headers(headers, &lines);
    FOR_EACH (line, &lines) {
        int name_size = (int) strcspn(*line, " ");
        buffer_printf(&text, "%.*s:%s\n", name_size, *line, *line + name_size + 1);
        buffer_printf(signed_names, "%s%.*s", signed_names->size > 0 ? ";" : "", name_size, *line);
    }
    buffer_printf(&text, "\n%s\n%s", buffer_text(signed_names), body_hash);
    return sha256_hex(text.data, text.size);
}

/* The key is chained through each part of the scope; the last link is the signature. */
static char *compute_signature(const char *secret_key, const char *scope, const char *text) {
    auto_strlist StrList links = { 0 };
    auto_buffer Buffer key = { 0 };

    strlist_split(&links, scope, "/");
    strlist_add(&links, text);
    buffer_printf(&key, "AWS4%s", secret_key);
    FOR_EACH (link, &links) {
        uint8_t digest[SHA256_DIGEST_LENGTH];
        if (!HMAC(EVP_sha256(), key.data, (int) key.size, (const uint8_t *) *link, strlen(*link), digest,
                  NULL))
            abort();
        buffer_clear(&key);
        buffer_add(&key, digest, sizeof(digest));
    }
    return hex_encode(key.data, key.size);
}

void sigv4_sign(const Sigv4Request *request, const AwsCredentials *credentials, StrList *headers) {
    const char *host = str_after(request->url, "https://") ?: str_after(request->url, "http://") ?: "";
    const char *path = strchrnul(host, '/');
    auto_free char *body_hash = str_dup(request->body_hash) ?: sha256_hex(request->body, request->body_size);
    auto_buffer Buffer signed_names = { 0 };
    const DateText stamp = date_text(request->time, DATE_COMPACT);

    strlist_addf(headers, "Host: %.*s", (int) (path - host), host);
    strlist_addf(headers, "X-Amz-Date: %s", stamp.text);
    if (credentials->token)
        strlist_addf(headers, "X-Amz-Security-Token: %s", credentials->token);
    if (str_eq(request->service, "s3"))
        strlist_addf(headers, "X-Amz-Content-SHA256: %s", body_hash);

    auto_free char *hash =
        hash_canonical_request(request, *path ? path : "/", headers, body_hash, &signed_names);
    auto_free char *scope =
        str_printf("%.8s/%s/%s/aws4_request", stamp.text, request->region, request->service);
    auto_free char *to_sign = str_printf(ALGORITHM "\n%s\n%s\n%s", stamp.text, scope, hash);
    auto_free char *signature = compute_signature(credentials->secret_key, scope, to_sign);
    strlist_addf(headers, "Authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                 credentials->access_key, scope, buffer_text(&signed_names), signature);
}
