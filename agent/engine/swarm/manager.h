/* Asking another machine's manager on the swarm's own port, which a node that is no manager can do too. */
#pragma once

#include "engine/contacts.h"
#include "engine/swarm/state.h"

/* A TLS handshake, to read the manager's certificate. Nothing secret is sent. */
void swarm_probe(Engine *engine, const Endpoint *peer, PeerView *ret);

/* Whether it answers as a manager of the roster's swarm. */
bool swarm_manager_answers(const Roster *roster, const Voter *voter, Error *why);

/* The next of the roster's voters that answers as a manager of the roster's swarm. The error lists all. */
int swarm_find_manager(Swarm *swarm, const Roster *roster, Endpoint *ret, Error *err);

/* 0 if every other member in the roster answers as a manager; else names one that does not. */
int swarm_check_managers(Swarm *swarm, const Roster *roster, Error *err);
