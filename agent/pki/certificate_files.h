/* A certificate, its key and its authority as the files that an engine or a client reads. */
#pragma once

#include "pki/certificates.h"

typedef struct CertificateFiles {
    char *ca, *certificate, *key;
} CertificateFiles;

/* DIRECTORY/ca.crt, DIRECTORY/NAME.crt and DIRECTORY/NAME.key */
CertificateFiles certificate_files_in(const char *directory, const char *name);
void certificate_files_clear(CertificateFiles *files);
#define auto_certificate_files CLEANUP(certificate_files_clear)

/* An authority that someone else has made, once it is seen to be usable. Each file is at most 256 KiB. */
int authority_read(const char *certificate_file, const char *key_file, KeyPair *ret, Error *err);

/* Writes what is missing, out of date or due; 1 if there was any.
 *
 * Renewing replaces the certificate alone, in one rename, so that no reader can find it beside the wrong key.
 * The key is replaced only along with another holder's or authority's certificate, and never if `key_in_use`.
 */
int certificate_keep_fresh(const KeyPair *authority, const CertificateOrder *order,
                           const CertificateFiles *files, bool key_in_use, Error *err);

/* Issues a new certificate, for the key that is there if there is one. Overwrites nothing that comes from
 * another authority. */
int certificate_hand_out(const KeyPair *authority, const CertificateOrder *order,
                         const CertificateFiles *files, Error *err);

/* As certificate_check(). A missing file is not permanent: it may still be on its way. */
int certificate_files_check(const CertificateFiles *files, const char *address, Error *err);

Expiry certificate_files_expiry(const CertificateFiles *files);
