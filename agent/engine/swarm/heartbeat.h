/* Docker's API never tells a node that it has been removed. The managers do, in answer to a heartbeat. */
#pragma once

#include "engine/swarm/state.h"

/* The most telling answer from the roster's managers. */
ManagersWord swarm_ask_managers(Swarm *swarm, const Roster *roster);
ManagersWord swarm_send_heartbeat(const Swarm *swarm, const Endpoint *manager);

/* What a heartbeat's grpc-message says about the node with this id. */
ManagersWord swarm_read_word(const char *message, const char *id);
