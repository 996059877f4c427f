/* Nomad's state directory, with muster's note in it.
 *
 * Nomad shows no cluster id, and would choose its own id only once it runs, when it has already begun to
 * join. So muster makes the directory, ids and all, and the roster has a server's id before the cluster can.
 */
#pragma once

#include "engine/nomad/state.h"

char *nomad_random_uuid(const Nomad *nomad);

/* As in ServiceOps. */
extern const char *const nomad_state_paths[];
int nomad_read_data(Engine *engine, EngineData *ret, Error *err);
int nomad_set_aside(Engine *engine, const char *destination, Error *err);

/* In one rename. A founder takes its generation for the cluster's id. */
int nomad_make_data(Nomad *nomad, const char *cluster_id, Error *err);

/* The id and the note, in a state directory that is not in place yet. */
int nomad_write_identity(const Nomad *nomad, const char *directory, const char *id, const char *cluster_id,
                         Error *err);

/* Whether Nomad has ever opened this data: 1, 0 or negative. */
int nomad_has_run(const Nomad *nomad, Error *err);

/* The database that a running server, or client, keeps locked; and 1 if one does. */
char *nomad_database_path(const Nomad *nomad, bool of_server);
int nomad_data_is_held(const Nomad *nomad, bool by_server, Error *err);

/* The key that a server which has run encrypts its gossip with. Leaves *ret alone if it has none. */
int nomad_read_gossip_key(const Nomad *nomad, char **ret, Error *err);

/* A client's own secret, or NULL. */
char *nomad_client_secret(const Nomad *nomad);

typedef struct NomadNote {
    char cluster_id[ID_SIZE];
    char name[NOMAD_NAME_SIZE]; /* stays with the data, since the pool takes a new name for a new server */
    bool draining;              /* at muster's request */
    bool was_ineligible;        /* before that drain, by an operator's choice */
    StrList servers;            /* to join at the next start, as HOST:PORT; Nomad's clients remember none */
} NomadNote;

void nomad_note_clear(NomadNote *note);
#define auto_note CLEANUP(nomad_note_clear)

int nomad_read_note(const Nomad *nomad, NomadNote *ret, Error *err);
int nomad_read_note_in(Host *host, const char *directory, NomadNote *ret, Error *err);
int nomad_write_note(const Nomad *nomad, const NomadNote *note, Error *err);

/* Has the next start of a stopped server take it for the cluster's only one, at this node's address. */
int nomad_write_lone_peer(const Nomad *nomad, const char *directory, const char *id, Error *err);
