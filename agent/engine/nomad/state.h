/* What the files of the Nomad engine share. */
#pragma once

#include "engine/nomad/config.h"
#include "engine/nomad/model.h"
#include "engine/ops.h"
#include "engine/runner.h"
#include "io/http.h"
#include "pki/certificate_files.h"

#define NOMAD_UNIT "muster-nomad.service"

typedef struct Nomad {
    Engine base;
    const NomadConfig *config;
    bool server, tls;
    const char *role;      /* "server" or "client", as Nomad spells it in directories, settings and names */
    char *state_directory; /* Nomad's own for that role, within the data directory */
    char *home;            /* muster's, beside it */
    CertificateFiles files;
    char *token; /* NULL until it has been read; "" without ACLs */
    Http *http;
    Runner runner;

    /* What observe() last saw. */
    bool observed;
    EngineData data;
    EngineView view;
    bool answers, denied, run_by_others;
    NomadServers raft;
    NomadClient client;

    Usec cut_off_since; /* 0 unless it answers, but reaches no leader */
    Usec next_note;     /* of the servers' addresses */
    bool sees_stale_server;
    bool drain_accepted, drained;
    bool hasty; /* as last asked of autopilot */
    Usec haste_until, next_haste_check;
    size_t contact; /* see contacts_ask() */
    char adopted_name[NOMAD_NAME_SIZE];
} Nomad;

static inline Nomad *as_nomad(Engine *engine) {
    return (Nomad *) engine;
}

static inline int nomad_stop(Nomad *nomad, Error *err) {
    if (nomad->run_by_others)
        return error_set(err, -EBUSY, "a Nomad that muster did not start is running on this data; stop it");
    return runner_stop(&nomad->runner, err);
}

static inline Usec nomad_now(const Nomad *nomad) {
    return nomad->base.host->clock.now(&nomad->base.host->clock);
}
