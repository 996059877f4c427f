/* What it takes to ask a cluster's members about themselves. */
#pragma once

#include "engine/ops.h"
#include "io/http.h"
#include "pki/certificate_files.h"

typedef struct Access {
    HttpTls client, peer; /* for an engine's two ports; lent, and all NULL without TLS */
    bool is_outsider;     /* its address is not certified, so a peer port would turn it away */
    char *token;          /* or NULL */
    char *certified_name; /* that every member's certificate has; NULL to expect its address */

    /* Of one that was borrowed. */
    CertificateFiles files;
    int descriptors[3];
    size_t descriptor_count;
} Access;

void access_clear(Access *access);
#define auto_access CLEANUP(access_clear)

/* For a machine that has no certificate: issues one from the secrets in the store. It lasts some minutes,
 * and never touches a disk. `engine` is NULL on a machine that is no node. */
int access_borrow(const Engine *engine, RosterSource *rosters, const Roster *roster, Access *ret, Error *err);

/* A GET. The caller frees its `url`. */
HttpRequest access_request(const HttpTls *tls, const char *address, uint64_t port, const char *path);
