/* Node objects: this node's own, and those that outlive their machines. */
#pragma once

#include "engine/kubernetes/state.h"

/* A valid name that no other node id gives. */
void node_name_for(const char *node_id, char ret[ID_SIZE]);

/* Reads this node's own into `k->own_node`. */
NodeState node_read_own(Kubernetes *k, Error *err);

/* Says on the Node whose it is, and calls off a drain that muster began. */
int node_mark(Kubernetes *k, Error *err);

/* These cordon the Node, and ask the leader to delete it, which its kubelet may not. */
int node_mark_draining(Kubernetes *k, Error *err);
int node_mark_left(Kubernetes *k, Error *err);

/* Into `k->nodes`, which stays as it was after a failure. */
int nodes_list(Kubernetes *k, Error *err);

/* Unless it has changed since it was listed, as it does when its kubelet comes back. Takes it off
 * the list in any case. */
int node_delete(Kubernetes *k, ListedNode *node, Error *err);
