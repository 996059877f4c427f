/* Who this node is. The config step finds out, and the other steps read its record. */
#pragma once

#include "base/clock.h"
#include "io/json.h"

typedef struct Node {
    char *id;
    char *platform;         /* "none", "aws" */
    char *platform_address; /* the private address that the platform reports, or NULL */
    char *region;           /* or NULL */
    char *account;          /* the cloud account that the VM belongs to, or NULL */
    Usec began;             /* when this boot's work began; Timeout= counts from here */
    Usec deadline;          /* FOREVER while the VM is in a warm pool */
} Node;

void node_clear(Node *node);
#define auto_node CLEANUP(node_clear)

json_object *node_to_json(const Node *node);
void node_from_json(json_object *record, Node *node);

int node_save(const Node *node, const char *runtime_directory, Error *err);

/* -ENOENT before the config step has begun. `id` is NULL until it has identified the node. */
int node_load(const char *runtime_directory, Node *node, Error *err);
