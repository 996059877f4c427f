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

int certificates_read(const char *path, char **ret, Error *err);

/* An authority that someone else has made, once it is seen to be usable. Each file is at most 256 KiB,
 * and the second may hold several keys: see key_for(). */
int authority_read(const char *certificate_file, const char *key_file, KeyPair *ret, Error *err);

/* Writes what is missing, out of date or due; 1 if there was any.
 *
 * Renewing replaces the certificate alone, in one rename, so that no reader can find it beside the wrong key.
 * The key is replaced only along with another holder's or authority's certificate, and never if `key_in_use`.
 */
int certificate_keep_fresh(const KeyPair *authority, const CertificateOrder *order,
                           const CertificateFiles *files, bool key_in_use, Error *err);

/* Issues a new certificate, for the key that is there unless another CA has certified that. Overwrites only
 * what comes from the authority's bundle, or from the CAs `retired`, which may be NULL. */
int certificate_hand_out(const KeyPair *authority, const char *retired, const CertificateOrder *order,
                         const CertificateFiles *files, Error *err);

/* As certificate_check(). A missing file is not permanent: it may still be on its way. */
int certificate_files_check(const CertificateFiles *files, const char *address, Error *err);

/* What is missing stays NULL. */
int certificate_files_read(const CertificateFiles *files, char **ret_trusted, char **ret_certificate,
                           Error *err);

Expiry certificate_files_expiry(const CertificateFiles *files);
