/* Certificate authorities and the certificates that they issue, as PEM text. New keys are ECDSA P-256. */
#pragma once

#include <time.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/strings.h"

/* An authority's `certificate` may be a bundle: all of it is trusted, and the one with this key signs. */
typedef struct KeyPair {
    char *certificate, *key;
} KeyPair;

void key_pair_clear(KeyPair *pair);
#define auto_key_pair CLEANUP(key_pair_clear)

typedef struct CertificateOrder {
    const char *holder;

    /* With addresses and host names, it is for a server and a client, and has no common name, which etcd's
     * gateway would refuse once user authentication is on. With NULL it is a client's, named after `holder`.
     */
    const StrList *names;
    Usec lifetime;
    const char *group; /* a further organization, from which Kubernetes takes a client's rights; or NULL */
} CertificateOrder;

typedef enum {
    CERTIFICATE_FOREIGN, /* missing, another holder's or authority's, or not that of the key */
    CERTIFICATE_DUE,     /* a third of its life has passed, or the order has changed */
    CERTIFICATE_FRESH,
} CertificateState;

/* In seconds since 1970; 0 when not known. */
typedef struct Expiry {
    time_t certificate, authority;
} Expiry;

/* Valid for 100 years, from well before now, so that no member's clock matters. */
int authority_create(const char *cluster_name, KeyPair *ret, Error *err);

/* Whether it can issue a certificate now. */
int authority_check(const KeyPair *authority, time_t now, Error *err);

/* Whether it is the one with the key, and no other of its bundle, that has signed the certificate. */
bool authority_has_signed(const KeyPair *authority, const char *certificate);

/* These compare certificates by their keys, and take NULL for none. The second gives whole lines. */
bool certificates_overlap(const char *some, const char *others);
char *certificates_without(const char *all, const char *unwanted);

/* The first of several private keys that belongs to one of the certificates, or NULL. */
char *key_for(const char *certificates, const char *keys);

/* The public half of a private key, or NULL. */
char *public_key_of(const char *key);

/* An IP address, or a host name, which may begin with "*.". */
bool certificate_name_is_valid(const char *name);

/* Replaces the pair's certificate, and makes a key only if the pair has none. The certificate is valid from
 * the authority's start, so that a slow clock accepts it, and never beyond the authority's end. */
int certificate_issue(const KeyPair *authority, const CertificateOrder *order, time_t now, KeyPair *pair,
                      Error *err);

CertificateState certificate_judge(const KeyPair *authority, const CertificateOrder *order, time_t now,
                                   const KeyPair *pair);

/* Whether someone else's pair can serve at `address`, and be a client, among those who trust `trusted`. */
int certificate_check(const char *trusted, const KeyPair *pair, const char *address, Error *err);

Expiry certificate_expiry(const char *trusted, const char *certificate);
