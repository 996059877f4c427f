/* The real machine behind the cluster loop's Host table. */
#pragma once

#include "engine/ops.h"
#include "steps/step.h"

/* An engine with its host and store. */
typedef struct NodeHost NodeHost;

/* With `step` NULL it can only look: starting and stopping fail. The other arguments are borrowed. */
NodeHost *node_host_new(const Config *config, const Node *node, const Paths *paths, const Step *step);
void node_host_free(NodeHost *node_host);
DEFINE_CLEANUP(NodeHost *, node_host_free)
#define auto_node_host CLEANUP(node_host_freep)

/* Lends the engine. Fails, to be tried again, while the node's address is not there. */
int node_host_engine(NodeHost *node_host, Engine **ret, Error *err);

/* Lends an engine that has no address and no store, and so is good only for its data. Not for a NodeHost
 * that node_host_engine() is used on. */
Engine *node_host_offline_engine(NodeHost *node_host);
