#include "pki/certificate_files.h"

#include <sys/stat.h>

#include "base/files.h"

#define PEM_FILE_MAX (256 * KIB)

/* The files' text. A missing one is NULL. */
typedef struct Contents {
    char *trusted;
    KeyPair pair;
} Contents;

static void contents_clear(Contents *contents) {
    free(contents->trusted);
    key_pair_clear(&contents->pair);
}
#define auto_contents CLEANUP(contents_clear)

CertificateFiles certificate_files_in(const char *directory, const char *name) {
    auto_free char *stem = path_join(directory, name);

    return (CertificateFiles){ path_join(directory, "ca.crt"), str_printf("%s.crt", stem),
                               str_printf("%s.key", stem) };
}

void certificate_files_clear(CertificateFiles *files) {
    free(files->ca);
    free(files->certificate);
    free(files->key);
    *files = (CertificateFiles){ 0 };
}

static int read_pem(const char *path, bool required, char **ret, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = file_read(path, PEM_FILE_MAX, &text, err);
    if (r >= 0)
        *ret = buffer_take(&text);
    return r == -ENOENT && !required ? 0 : r;
}

static int read_contents(const CertificateFiles *files, bool required, Contents *ret, Error *err) {
    int r = read_pem(files->ca, required, &ret->trusted, err);

    if (r >= 0)
        r = read_pem(files->certificate, required, &ret->pair.certificate, err);
    return r < 0 ? r : read_pem(files->key, required, &ret->pair.key, err);
}

static int write_pem(const char *path, const char *text, mode_t mode, Error *err) {
    return file_write(path, text, strlen(text), mode, WRITE_DURABLE, err);
}

int certificates_read(const char *path, char **ret, Error *err) {
    return read_pem(path, true, ret, err);
}

int authority_read(const char *certificate_file, const char *key_file, KeyPair *ret, Error *err) {
    key_pair_clear(ret);

    int r = read_pem(certificate_file, true, &ret->certificate, err);
    if (r >= 0)
        r = read_pem(key_file, true, &ret->key, err);
    if (r < 0)
        return r;

    /* It is copied to where all can read it. */
    if (strstr(ret->certificate, "PRIVATE KEY-----"))
        return error_permanent(err, -EINVAL, "%s holds a private key; keep only certificates in it",
                               certificate_file);

    auto_free char *key = key_for(ret->certificate, ret->key);
    r = authority_check(&(KeyPair){ ret->certificate, key ?: ret->key }, time(NULL), err);
    return r < 0 ? error_wrap(err, r, "%s and %s", certificate_file, key_file) : 0;
}

/* A client's key that is replaced stays as readable as the operator has made it. */
static int write_key(const char *path, const char *text, bool keep_access, Error *err) {
    struct stat old;

    if (!keep_access || lstat(path, &old) < 0 || !S_ISREG(old.st_mode))
        return write_pem(path, text, 0600, err);
    return file_write_as(path, text, strlen(text), &old, err);
}

/* The certificate goes last: until it is there, the next try still finds the pair unfinished. */
static int issue_into(const KeyPair *authority, const CertificateOrder *order, const CertificateFiles *files,
                      Contents *present, Error *err) {
    bool new_key = !present->pair.key;

    int r = certificate_issue(authority, order, time(NULL), &present->pair, err);
    if (r < 0)
        return error_wrap(err, r, "cannot issue a certificate for %s", files->key);
    if (!str_eq(present->trusted, authority->certificate))
        r = write_pem(files->ca, authority->certificate, 0644, err);
    if (r >= 0 && new_key)
        r = write_key(files->key, present->pair.key, !order->names, err);
    return r < 0 ? r : write_pem(files->certificate, present->pair.certificate, 0644, err);
}

int certificate_keep_fresh(const KeyPair *authority, const CertificateOrder *order,
                           const CertificateFiles *files, bool key_in_use, Error *err) {
    auto_contents Contents present = { 0 };

    int r = read_contents(files, false, &present, err);
    if (r < 0)
        return r;

    CertificateState state = certificate_judge(authority, order, time(NULL), &present.pair);
    if (state == CERTIFICATE_FRESH && str_eq(present.trusted, authority->certificate))
        return 0;
    if (state == CERTIFICATE_FOREIGN && !key_in_use)
        key_pair_clear(&present.pair);
    r = issue_into(authority, order, files, &present, err);
    return r < 0 ? r : 1;
}

int certificate_hand_out(const KeyPair *authority, const char *retired, const CertificateOrder *order,
                         const CertificateFiles *files, Error *err) {
    auto_contents Contents present = { 0 };

    int r = read_contents(files, false, &present, err);
    if (r < 0)
        return r;

    /* A CA file that differs is an earlier edition of this one if both vouch for the certificate. */
    const char *foreign = NULL, *earlier = present.pair.certificate;
    if (earlier && !certificate_expiry(authority->certificate, earlier).authority &&
        !certificate_expiry(retired, earlier).authority)
        foreign = files->certificate;
    if (present.trusted && !str_eq(present.trusted, authority->certificate) &&
        !certificate_expiry(present.trusted, earlier).authority)
        foreign = files->ca;
    if (foreign)
        return error_permanent(
            err, -EEXIST,
            "%s is not from this cluster's CA, and is left alone; remove it, or choose another "
            "directory",
            foreign);

    /* Whoever has stolen the old key would otherwise need only to be shown the new certificate. */
    if (earlier && !authority_has_signed(authority, earlier))
        key_pair_clear(&present.pair);
    return issue_into(authority, order, files, &present, err);
}

int certificate_files_check(const CertificateFiles *files, const char *address, Error *err) {
    auto_contents Contents present = { 0 };

    int r = read_contents(files, true, &present, err);
    if (r < 0)
        return r;
    r = certificate_check(present.trusted, &present.pair, address, err);
    return r < 0 ? error_wrap(err, r, "%s, with %s and %s", files->certificate, files->key, files->ca) : 0;
}

int certificate_files_read(const CertificateFiles *files, char **ret_trusted, char **ret_certificate,
                           Error *err) {
    int r = read_pem(files->ca, false, ret_trusted, err);

    return r < 0 ? r : read_pem(files->certificate, false, ret_certificate, err);
}

Expiry certificate_files_expiry(const CertificateFiles *files) {
    auto_contents Contents present = { 0 };

    (void) read_pem(files->ca, false, &present.trusted, &(Error){ 0 });
    (void) read_pem(files->certificate, false, &present.pair.certificate, &(Error){ 0 });
    return certificate_expiry(present.trusted, present.pair.certificate);
}
