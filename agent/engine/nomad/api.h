/* Nomad's HTTP API. Each call asks one agent, which forwards to the leader where it must.
 * Failures are those of http_send(), or an agent's refusal: -EACCES for the token, -ENOENT for something that
 * it does not have, -EEXIST for a second ACL bootstrap, and -EREMOTE for any other. */
#pragma once

#include "engine/nomad/state.h"

/* From this node's own agent. */
int nomad_get_document(Nomad *nomad, const char *path, json_object **ret, Error *err);

/* Even a refusal may leave the ids in `ret`. */
int nomad_get_status(Nomad *nomad, const Endpoint *agent, NomadStatus *ret, Error *err);

/* Asks each for its status, side by side. */
void nomad_probe_servers(Nomad *nomad, NomadServer *servers, size_t count);

/* Its address is "" if the agent knows none, or does not answer. Needs no token. */
Endpoint nomad_get_leader(Nomad *nomad, const Endpoint *agent);

/* Whether it shows the certificate of this cluster's clients, for which any other call fails with -EPROTO. */
bool nomad_is_client(Nomad *nomad, const Endpoint *agent);

/* Whether this node's own agent answers one who shows no certificate. */
bool nomad_admits_strangers(Nomad *nomad);

/* These append. The first list is the leader's, and the second the agent's own. */
int nomad_get_raft(Nomad *nomad, const Endpoint *agent, NomadServers *out, Error *err);
int nomad_get_pool(Nomad *nomad, const Endpoint *agent, NomadServers *out, Error *err);

/* The servers' addresses and no more, from the leader. Needs no token. */
int nomad_get_peers(Nomad *nomad, const Endpoint *agent, NomadServers *out, Error *err);

/* The cluster's own record of the servers that muster has removed. The second sets `was_removed`. */
int nomad_record_removal(Nomad *nomad, const Endpoint *agent, const char *id, Error *err);
int nomad_check_removal(Nomad *nomad, const Endpoint *agent, NomadServer *server, Error *err);

int nomad_delete_peer(Nomad *nomad, const Endpoint *agent, const char *id, Error *err);
int nomad_force_leave(Nomad *nomad, const Endpoint *agent, const NomadServer *gossiper, Error *err);
int nomad_transfer_leadership(Nomad *nomad, const char *id, Error *err);

/* Lifts autopilot's stabilisation time, or puts it back, unless it is one of the operator's. */
int nomad_set_haste(Nomad *nomad, bool hasty, Error *err);

/* Makes this node's token the cluster's first. -EEXIST if it has had one. */
int nomad_bootstrap_acl(Nomad *nomad, Error *err);

int nomad_stream_snapshot(Nomad *nomad, Sink sink, void *context, Error *err);

/* Deletes a variable that does not exist. Raft takes no snapshot while a change of membership is its last
 * entry. */
void nomad_append_to_log(Nomad *nomad);

int nomad_list_clients(Nomad *nomad, const Endpoint *agent, bool only_down, Members *out, Error *err);

/* As SecretsOps.list_workers_behind. */
int nomad_list_clients_behind(Engine *engine, uint64_t version, Members *out, Error *err);

/* One that is not there is success. */
int nomad_purge_client(Nomad *nomad, const Endpoint *agent, const char *id, Error *err);

/* These are about this node's own client. */
int nomad_get_client(Nomad *nomad, NomadClient *ret, Error *err);
int nomad_count_allocations(Nomad *nomad, NomadClient *client, Error *err);
int nomad_set_drain(Nomad *nomad, bool drain, bool mark_eligible, Error *err);
