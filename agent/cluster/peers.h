/* The machines that Peers= lists, asked before a founding as a second guard beside the roster. */
#pragma once

#include "cluster/ops.h"

/* Reads "host", "host:port" or "[v6]:port". The port is the peer port; without one, `ret`'s stays. */
bool peer_parse(const char *text, Endpoint *ret);

/* PEER_NO_CLUSTER only if every peer is proven to have none; otherwise `why` names one that is not. */
PeerAnswer peers_ask(Engine *engine, Error *why);
