/* Asking another machine's manager on the swarm's own port, which a node that is no manager can do too. */
#pragma once

#include "cluster/swarm/state.h"

/* A TLS handshake, to read the manager's certificate. Nothing secret is sent. */
PeerAnswer swarm_greet(const Endpoint *peer, EngineData *ret, Error *why);

/* The same, as EngineOps.probe. */
void swarm_probe(Engine *engine, const Endpoint *peer, PeerView *ret);

/* The next of the roster's voters that answers as a manager of the roster's swarm. The error lists all. */
int swarm_find_manager(Swarm *swarm, const Roster *roster, Endpoint *ret, Error *err);

/* 0 if every other member in the roster answers as a manager; else names one that does not. */
int swarm_check_managers(Swarm *swarm, const Roster *roster, Error *err);

/* Docker's API never tells a node that it has been removed. The managers do, in answer to a heartbeat. */
ManagersWord swarm_ask_managers(Swarm *swarm, const Roster *roster);
ManagersWord swarm_send_heartbeat(const Swarm *swarm, const Endpoint *manager);

/* What a heartbeat's grpc-message says about the node with this id. */
ManagersWord swarm_read_word(const char *message, const char *id);

/* Whether enough managers answer, at the addresses that Raft has for them, for a quorum without this one. */
bool swarm_others_have_majority(Swarm *swarm, const Roster *roster);
