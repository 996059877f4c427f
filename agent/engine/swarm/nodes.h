/* The Engine API's node objects. */
#pragma once

#include "engine/swarm/api.h"

bool docker_parse_node(json_object *object, SwarmNode *ret);

/* Replaces `nodes`, sorted by id. Only a manager can, and only while there is a leader. */
int docker_list_nodes(Docker *docker, SwarmNodes *nodes, Error *err);

/* These read the node afresh, and change nothing else in it. */
int docker_set_role(Docker *docker, const char *id, const char *role, Error *err);
int docker_copy_labels(Docker *docker, const char *id, Error *err);

int docker_delete_node(Docker *docker, const char *id, bool force, Error *err);
