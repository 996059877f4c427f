#include "cluster/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/random.h"
#include "node/address.h"

enum {
    AUTHORITY_DAYS = 36525
};

DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(X509_EXTENSION *, X509_EXTENSION_free)
#define auto_bio CLEANUP(BIO_freep)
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
    return error_fatal(err, -EINVAL, "cannot %s: %s", what, cause ?: "invalid key or certificate");
}

static X509 *parse_certificate(const char *pem) {
    auto_bio BIO *input = must(BIO_new_mem_buf(pem ?: "", -1));

    return PEM_read_bio_X509(input, NULL, NULL, NULL);
}

static EVP_PKEY *parse_key(const char *pem) {
    auto_bio BIO *input = must(BIO_new_mem_buf(pem ?: "", -1));
    char no_passphrase[] = "";

    return PEM_read_bio_PrivateKey(input, NULL, NULL, no_passphrase);
}

static char *written_text(BIO *output) {
    char *bytes = NULL;
    long size = BIO_get_mem_data(output, &bytes);

    return str_ndup(bytes, (size_t) size);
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

static bool add_extension(X509 *certificate, X509 *issuer, int id, const char *value) {
    X509V3_CTX context;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    CLEANUP(X509_EXTENSION_freep) X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, id, value);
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

    bool made = begin_certificate(ca, key) && add_subject(ca, "OU", cluster_name) &&
                add_subject(ca, "CN", "muster CA") && X509_set_issuer_name(ca, X509_get_subject_name(ca)) &&
                ASN1_TIME_set(X509_getm_notBefore(ca), 0) &&
                X509_time_adj_ex(X509_getm_notAfter(ca), AUTHORITY_DAYS, 0, NULL) &&
                add_extension(ca, ca, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
                add_extension(ca, ca, NID_key_usage, "critical,keyCertSign,cRLSign") &&
                X509_sign(ca, key, EVP_sha256()) > 0 && export_pair(ca, key, ret);
    return made ? 0 : library_failure("make the certificate authority", err);
}

int certificate_issue(const KeyPair *authority, const char *holder, const StrList *names, KeyPair *ret,
                      Error *err) {
    auto_x509 X509 *ca = parse_certificate(authority->certificate);
    auto_key EVP_PKEY *ca_key = parse_key(authority->key);
    auto_buffer Buffer alternatives = { 0 };

    if (!ca || !ca_key || !X509_check_private_key(ca, ca_key))
        return library_failure("use the cluster's certificate authority", err);
    FOR_EACH (name, names)
        buffer_printf(&alternatives, "%s%s:%s", name == names->items ? "" : ",",
                      address_is_literal(*name) ? "IP" : "DNS", *name);

    auto_key EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    auto_x509 X509 *leaf = must(X509_new());
    bool made = begin_certificate(leaf, key) && add_subject(leaf, "OU", holder) &&
                X509_set_issuer_name(leaf, X509_get_subject_name(ca)) &&
                X509_set1_notBefore(leaf, X509_get0_notBefore(ca)) &&
                X509_set1_notAfter(leaf, X509_get0_notAfter(ca)) &&
                add_extension(leaf, ca, NID_basic_constraints, "critical,CA:FALSE") &&
                add_extension(leaf, ca, NID_key_usage, "critical,digitalSignature") &&
                add_extension(leaf, ca, NID_ext_key_usage, "serverAuth,clientAuth") &&
                add_extension(leaf, ca, NID_authority_key_identifier, "keyid") &&
                add_extension(leaf, ca, NID_subject_alt_name, buffer_text(&alternatives)) &&
                X509_sign(leaf, ca_key, EVP_sha256()) > 0 && export_pair(leaf, key, ret);
    return made ? 0 : library_failure("issue a certificate", err);
}

bool certificate_fits(const KeyPair *authority, const KeyPair *pair, const StrList *names) {
    auto_x509 X509 *ca = parse_certificate(authority->certificate);
    auto_x509 X509 *leaf = parse_certificate(pair->certificate);
    auto_key EVP_PKEY *key = parse_key(pair->key);

    bool fits = ca && leaf && key && X509_check_private_key(leaf, key) == 1 &&
                X509_verify(leaf, X509_get0_pubkey(ca)) == 1;
    FOR_EACH (name, names)
        fits = fits && (address_is_literal(*name) ? X509_check_ip_asc(leaf, *name, 0)
                                                  : X509_check_host(leaf, *name, 0, 0, NULL)) == 1;
    ERR_clear_error();
    return fits;
}
