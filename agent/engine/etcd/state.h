/* What the files of the etcd engine share. */
#pragma once

#include "engine/etcd/config.h"
#include "engine/ops.h"
#include "engine/runner.h"
#include "io/child.h"
#include "io/http.h"
#include "pki/certificate_files.h"

#define ETCD_UNIT "muster-etcd.service"

/* The agent's own work on RestoreFrom=. */
typedef struct Staging {
    Child job;
    bool done, failed;
    uint64_t floor;
    Error problem;
    Usec next_try;
} Staging;

typedef struct Etcd {
    Engine base;
    const EtcdConfig *config;
    bool tls;
    char *member_directory; /* etcd's own, within the data directory */
    char *secrets_file;
    CertificateFiles client_files, peer_files; /* for its two ports */
    Http *http;

    /* What observe() last saw. */
    EngineData data;
    EngineView view;
    bool learner_with_leader;
    bool peer_url_stale;
    bool log_flushed; /* since it became a voter at its present address */

    bool in_first_start; /* this process has started etcd on an empty directory, and seen no log since */
    size_t preferred_contact;
    bool run_by_others; /* it was adopted, and has not ended since */
    bool clients_told;
    Runner runner;
    Staging staging;
} Etcd;

static inline Etcd *as_etcd(Engine *engine) {
    return (Etcd *) engine;
}
