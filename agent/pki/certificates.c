#include "pki/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/random.h"
#include "node/address.h"

enum {
    AUTHORITY_DAYS = 36525,
    HOST_NAME_SIZE_MAX = 253
};

typedef STACK_OF(X509) Bundle;

static void bundle_free(Bundle *bundle) {
    sk_X509_pop_free(bundle, X509_free);
}

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(Bundle *, bundle_free)
DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(X509_EXTENSION *, X509_EXTENSION_free)
DEFINE_CLEANUP(X509_STORE *, X509_STORE_free)
DEFINE_CLEANUP(X509_STORE_CTX *, X509_STORE_CTX_free)
#define auto_bio CLEANUP(BIO_freep)
#define auto_bundle CLEANUP(bundle_freep)
#define auto_extension CLEANUP(X509_EXTENSION_freep)
#define auto_key CLEANUP(EVP_PKEY_freep)
#define auto_x509 CLEANUP(X509_freep)

void key_pair_clear(KeyPair *pair) {
    free(pair->certificate);
    free(pair->key);
    *pair = (KeyPair){ 0 };
}

static int library_failure(const char *what, Error *err) {
    const char *cause = ERR_reason_error_string(ERR_get_error());

    ERR_clear_error();
    return error_permanent(err, -EINVAL, "cannot %s: %s", what, cause ?: "invalid key or certificate");
}

/* What a failed parse leaves in OpenSSL's queue would be blamed on the next connection, so these clear it. */
static Bundle *parse_bundle(const char *pem) {
    auto_bio BIO *input = must(BIO_new_mem_buf(pem ?: "", -1));
    Bundle *bundle = must(sk_X509_new_null());
    char no_passphrase[] = "";

    for (X509 *next; (next = PEM_read_bio_X509(input, NULL, NULL, no_passphrase));)
        if (sk_X509_push(bundle, next) <= 0)
            abort();
    ERR_clear_error();
    return bundle;
}

static EVP_PKEY *parse_key(const char *pem) {
    auto_bio BIO *input = must(BIO_new_mem_buf(pem ?: "", -1));
    char no_passphrase[] = "";
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, no_passphrase);

    ERR_clear_error();
    return key;
}

static int unreadable_key(Error *err) {
    return error_permanent(err, -EINVAL, "the key is no private key in PEM form, or has a passphrase");
}

static bool has_key(const X509 *certificate, const EVP_PKEY *key) {
    bool matches = certificate && key && X509_check_private_key(certificate, key) == 1;

    ERR_clear_error();
    return matches;
}

static bool has_issued(X509 *issuer, X509 *certificate) {
    bool issued = X509_check_issued(issuer, certificate) == X509_V_OK &&
                  X509_verify(certificate, X509_get0_pubkey(issuer)) == 1;

    ERR_clear_error();
    return issued;
}

static time_t end_of(const X509 *certificate) {
    struct tm utc;

    return certificate && ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &utc) ? timegm(&utc) : 0;
}

/* A bundle holds several for one key once the authority has been extended. */
static X509 *find_signer(const Bundle *bundle, const EVP_PKEY *key) {
    X509 *signer = NULL;

    for (int i = 0; i < sk_X509_num(bundle); i++)
        if (has_key(sk_X509_value(bundle, i), key) && end_of(sk_X509_value(bundle, i)) > end_of(signer))
            signer = sk_X509_value(bundle, i);
    return signer;
}

static char *written_text(BIO *output) {
    char *bytes = NULL;
    long size = BIO_get_mem_data(output, &bytes);

    return str_ndup(size > 0 ? bytes : "", (size_t) size);
}

static bool has_key_of(const Bundle *bundle, const X509 *certificate) {
    return find_signer(bundle, X509_get0_pubkey(certificate)) != NULL;
}

bool certificates_overlap(const char *some, const char *others) {
    auto_bundle Bundle *first = parse_bundle(some);
    auto_bundle Bundle *second = parse_bundle(others);

    for (int i = 0; i < sk_X509_num(first); i++)
        if (has_key_of(second, sk_X509_value(first, i)))
            return true;
    return false;
}

char *certificates_without(const char *all, const char *unwanted) {
    auto_bundle Bundle *present = parse_bundle(all);
    auto_bundle Bundle *left_out = parse_bundle(unwanted);
    auto_bio BIO *output = must(BIO_new(BIO_s_mem()));

    for (int i = 0; i < sk_X509_num(present); i++)
        if (!has_key_of(left_out, sk_X509_value(present, i)) &&
            !PEM_write_bio_X509(output, sk_X509_value(present, i)))
            abort();
    return written_text(output);
}

char *key_for(const char *certificates, const char *keys) {
    static const char end[] = "PRIVATE KEY-----";
    auto_bundle Bundle *bundle = parse_bundle(certificates);

    for (const char *start = keys, *stop;
         start && (stop = strstr(start, end)) && (stop = strstr(stop + 1, end)); start = stop + strlen(end)) {
        auto_free char *text = str_printf("%.*s%s\n", (int) (stop - start), start, end);
        auto_key EVP_PKEY *key = parse_key(text);
        if (find_signer(bundle, key))
            return TAKE(text);
    }
    return NULL;
}

char *public_key_of(const char *key) {
    auto_key EVP_PKEY *pair = parse_key(key);
    auto_bio BIO *output = must(BIO_new(BIO_s_mem()));

    return pair && PEM_write_bio_PUBKEY(output, pair) ? written_text(output) : NULL;
}

bool authority_has_signed(const KeyPair *authority, const char *certificate) {
    auto_bundle Bundle *trusted = parse_bundle(authority->certificate);
    auto_bundle Bundle *chain = parse_bundle(certificate);
    auto_key EVP_PKEY *key = parse_key(authority->key);
    X509 *signer = find_signer(trusted, key);

    return signer && sk_X509_num(chain) > 0 && has_issued(signer, sk_X509_value(chain, 0));
}

static bool export_pair(X509 *certificate, EVP_PKEY *key, KeyPair *ret) {
    auto_bio BIO *public_part = must(BIO_new(BIO_s_mem()));
    auto_bio BIO *private_part = must(BIO_new(BIO_s_mem()));

    if (!PEM_write_bio_X509(public_part, certificate) ||
        !PEM_write_bio_PrivateKey(private_part, key, NULL, NULL, 0, NULL, NULL))
        return false;
    key_pair_clear(ret);
    *ret = (KeyPair){ written_text(public_part), written_text(private_part) };
    return true;
}

static bool add_subject(X509 *certificate, const char *field, const char *text) {
    return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                      (const unsigned char *) text, -1, -1, 0);
}

static X509_EXTENSION *make_extension(X509 *certificate, X509 *issuer, int id, const char *value) {
    X509V3_CTX context;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    return X509V3_EXT_conf_nid(NULL, &context, id, value);
}

static bool add_extension(X509 *certificate, X509 *issuer, int id, const char *value) {
    auto_extension X509_EXTENSION *extension = make_extension(certificate, issuer, id, value);

    return extension && X509_add_ext(certificate, extension, -1);
}

static bool begin_certificate(X509 *certificate, EVP_PKEY *key) {
    return key && X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_u64() >> 1 | 1) &&
           X509_set_pubkey(certificate, key) && add_subject(certificate, "O", "muster") &&
           add_extension(certificate, certificate, NID_subject_key_identifier, "hash");
}

int authority_create(const char *cluster_name, KeyPair *ret, Error *err) {
    auto_key EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    auto_x509 X509 *ca = must(X509_new());

    /* Some clients look an issuer up by its name alone, and during a rotation they trust two. */
    auto_free char *name = str_printf("muster CA %08x", (unsigned) random_u64());
    bool made = begin_certificate(ca, key) && add_subject(ca, "OU", cluster_name) &&
                add_subject(ca, "CN", name) && X509_set_issuer_name(ca, X509_get_subject_name(ca)) &&
                ASN1_TIME_set(X509_getm_notBefore(ca), 0) &&
                X509_time_adj_ex(X509_getm_notAfter(ca), AUTHORITY_DAYS, 0, NULL) &&
                add_extension(ca, ca, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
                add_extension(ca, ca, NID_key_usage, "critical,keyCertSign,cRLSign") &&
                X509_sign(ca, key, EVP_sha256()) > 0 && export_pair(ca, key, ret);
    return made ? 0 : library_failure("make the certificate authority", err);
}

static int check_signer(X509 *signer, const EVP_PKEY *key, time_t now, Error *err) {
    if (!key)
        return unreadable_key(err);
    if (!signer)
        return error_permanent(err, -EINVAL, "no certificate in PEM form belongs to the key");
    if (X509_check_ca(signer) == 0)
        return error_permanent(err, -EINVAL, "the certificate is no CA's: it lacks CA:TRUE or keyCertSign");
    if (end_of(signer) <= now)
        return error_permanent(err, -EKEYEXPIRED, "the CA's certificate has expired, or the clock is wrong");
    return 0;
}

int authority_check(const KeyPair *authority, time_t now, Error *err) {
    auto_bundle Bundle *trusted = parse_bundle(authority->certificate);
    auto_key EVP_PKEY *key = parse_key(authority->key);

    return check_signer(find_signer(trusted, key), key, now, err);
}

bool certificate_name_is_valid(const char *name) {
    const char *host = str_after(name, "*.") ?: name;

    return address_is_literal(name) ||
           (str_only(host, LETTERS DIGITS ".-_") && !str_only(host, DIGITS ".") && !strchr(".-", host[0]) &&
            !strstr(host, "..") && !str_ends_with(host, ".") && strlen(name) <= HOST_NAME_SIZE_MAX);
}

/* NULL if a name is invalid, since a comma in one would add another. */
static X509_EXTENSION *make_names(X509 *certificate, const StrList *names) {
    auto_buffer Buffer text = { 0 };

    FOR_EACH (name, names) {
        if (!certificate_name_is_valid(*name))
            return NULL;
        buffer_printf(&text, "%s%s:%s", name == names->items ? "" : ",",
                      address_is_literal(*name) ? "IP" : "DNS", *name);
    }
    return make_extension(certificate, certificate, NID_subject_alt_name, buffer_text(&text));
}

static bool add_purpose(X509 *leaf, const CertificateOrder *order) {
    if (!order->names)
        return add_subject(leaf, "CN", order->holder) &&
               add_extension(leaf, leaf, NID_ext_key_usage, "clientAuth");

    auto_extension X509_EXTENSION *names = make_names(leaf, order->names);
    return names && X509_add_ext(leaf, names, -1) &&
           add_extension(leaf, leaf, NID_ext_key_usage, "serverAuth,clientAuth");
}

static time_t end_for(const CertificateOrder *order, const X509 *signer, time_t now) {
    return MIN(now + (time_t) (order->lifetime / SECOND), end_of(signer));
}

int certificate_issue(const KeyPair *authority, const CertificateOrder *order, time_t now, KeyPair *pair,
                      Error *err) {
    auto_bundle Bundle *trusted = parse_bundle(authority->certificate);
    auto_key EVP_PKEY *ca_key = parse_key(authority->key);
    X509 *ca = find_signer(trusted, ca_key);

    int r = check_signer(ca, ca_key, now, err);
    if (r < 0)
        return error_wrap(err, r, "cannot use the certificate authority");

    auto_key EVP_PKEY *key = pair->key ? parse_key(pair->key) : EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    if (!key && pair->key)
        return unreadable_key(err);

    auto_x509 X509 *leaf = must(X509_new());
    bool made =
        begin_certificate(leaf, key) && (!order->group || add_subject(leaf, "O", order->group)) &&
        add_subject(leaf, "OU", order->holder) && add_purpose(leaf, order) &&
        X509_set_issuer_name(leaf, X509_get_subject_name(ca)) &&
        X509_set1_notBefore(leaf, X509_get0_notBefore(ca)) &&
        ASN1_TIME_set(X509_getm_notAfter(leaf), end_for(order, ca, now)) &&
        add_extension(leaf, ca, NID_basic_constraints, "critical,CA:FALSE") &&
        add_extension(leaf, ca, NID_key_usage, "critical,digitalSignature") &&
        (!X509_get0_subject_key_id(ca) || add_extension(leaf, ca, NID_authority_key_identifier, "keyid")) &&
        X509_sign(leaf, ca_key, EVP_PKEY_is_a(ca_key, "ED25519") ? NULL : EVP_sha256()) > 0 &&
        export_pair(leaf, key, pair);
    return made ? 0 : library_failure("issue a certificate", err);
}

static bool is_held_by(const X509 *leaf, const char *holder) {
    char name[128];

    return X509_NAME_get_text_by_NID(X509_get_subject_name(leaf), NID_organizationalUnitName, name,
                                     sizeof(name)) > 0 &&
           str_eq(name, holder);
}

static bool has_exactly(X509 *leaf, const StrList *names) {
    X509_EXTENSION *present = X509_get_ext(leaf, X509_get_ext_by_NID(leaf, NID_subject_alt_name, -1));
    auto_extension X509_EXTENSION *wanted = names ? make_names(leaf, names) : NULL;

    if (!present || !wanted)
        return !present && !names;
    return ASN1_OCTET_STRING_cmp(X509_EXTENSION_get_data(present), X509_EXTENSION_get_data(wanted)) == 0;
}

CertificateState certificate_judge(const KeyPair *authority, const CertificateOrder *order, time_t now,
                                   const KeyPair *pair) {
    auto_bundle Bundle *trusted = parse_bundle(authority->certificate);
    auto_bundle Bundle *chain = parse_bundle(pair->certificate);
    auto_key EVP_PKEY *ca_key = parse_key(authority->key);
    auto_key EVP_PKEY *key = parse_key(pair->key);
    X509 *ca = find_signer(trusted, ca_key), *leaf = sk_X509_value(chain, 0);

    if (!ca || !has_key(leaf, key) || !has_issued(ca, leaf) || !is_held_by(leaf, order->holder))
        return CERTIFICATE_FOREIGN;

    /* One that lasts too long comes from a longer lifetime, or from a clock that was ahead. */
    time_t lifetime = (time_t) (order->lifetime / SECOND), left = end_of(leaf) - now;
    bool aging = left <= lifetime - lifetime / 3 && end_of(leaf) != end_of(ca);
    bool due = aging || left <= 0 || left > lifetime + lifetime / 3 || !has_exactly(leaf, order->names);
    return due ? CERTIFICATE_DUE : CERTIFICATE_FRESH;
}

static int verify_as_server(const Bundle *trusted, Bundle *chain, Error *err) {
    CLEANUP(X509_STORE_freep) X509_STORE *store = must(X509_STORE_new());
    CLEANUP(X509_STORE_CTX_freep) X509_STORE_CTX *context = must(X509_STORE_CTX_new());

    for (int i = 0; i < sk_X509_num(trusted); i++)
        (void) X509_STORE_add_cert(store, sk_X509_value(trusted, i));
    if (!X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN) ||
        !X509_STORE_set_purpose(store, X509_PURPOSE_SSL_SERVER) ||
        !X509_STORE_CTX_init(context, store, sk_X509_value(chain, 0), chain))
        return library_failure("verify the certificate", err);
    if (X509_verify_cert(context) == 1)
        return 0;

    ERR_clear_error();
    return error_permanent(err, -EKEYREJECTED, "the CA does not vouch for the certificate: %s",
                           X509_verify_cert_error_string(X509_STORE_CTX_get_error(context)));
}

int certificate_check(const char *trusted, const KeyPair *pair, const char *address, Error *err) {
    const uint32_t both = XKU_SSL_SERVER | XKU_SSL_CLIENT;
    auto_bundle Bundle *authorities = parse_bundle(trusted);
    auto_bundle Bundle *chain = parse_bundle(pair->certificate);
    auto_key EVP_PKEY *key = parse_key(pair->key);
    X509 *leaf = sk_X509_value(chain, 0);

    if (!leaf)
        return error_permanent(err, -EINVAL, "the certificate is not in PEM form");
    if (!key)
        return unreadable_key(err);
    if (!has_key(leaf, key))
        return error_permanent(err, -EINVAL, "the key is not that of the certificate");
    if ((X509_get_extended_key_usage(leaf) & both) != both)
        return error_permanent(err, -EINVAL, "the certificate must allow both serverAuth and clientAuth");
    if (X509_check_ip_asc(leaf, address, 0) != 1)
        return error_permanent(err, -EINVAL, "the certificate lacks the alternative name IP:%s", address);
    return verify_as_server(authorities, chain, err);
}

Expiry certificate_expiry(const char *trusted, const char *certificate) {
    auto_bundle Bundle *authorities = parse_bundle(trusted);
    auto_bundle Bundle *chain = parse_bundle(certificate);
    Expiry expiry = { end_of(sk_X509_value(chain, 0)), 0 };

    for (int i = 0; i < sk_X509_num(authorities); i++)
        for (int j = 0; j < sk_X509_num(chain); j++)
            if (has_issued(sk_X509_value(authorities, i), sk_X509_value(chain, j)))
                expiry.authority = MAX(expiry.authority, end_of(sk_X509_value(authorities, i)));
    return expiry;
}
