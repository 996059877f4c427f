/* Docker's API never tells a node that it has been removed. The managers do, in answer to a heartbeat. */
#pragma once

#include "engine/swarm/state.h"

/* The most telling answer from the roster's managers. */
HeartbeatReply swarm_ask_managers(Swarm *swarm, const Roster *roster);
HeartbeatReply swarm_send_heartbeat(const Swarm *swarm, const Endpoint *manager);
