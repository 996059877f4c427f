/* The life of the secrets that muster makes for a cluster: the founder creates them in the store, every node
 * copies them to beside its data, and members write them back from there. */
#pragma once

#include "engine/ops.h"

/* What differs between engines. */
typedef struct SecretsKind {
    /* Fills in the voters' secrets for a new cluster. */
    int (*create)(Engine *engine, const Roster *claim, json_object *secrets, Error *err);

    /* Refuses the secrets of a cluster that was founded with other settings than this node's. */
    int (*check)(const Engine *engine, json_object *secrets, Error *err);

    /* Copies what workers may know. NULL for an engine without workers. */
    void (*share)(json_object *of_voters, json_object *of_workers);
} SecretsKind;

/* Where this node keeps its copy. */
char *engine_secrets_path(const Engine *engine);

/* Copies the secrets for this node's role from the store. A founder creates them first. */
int engine_secrets_fetch(Engine *engine, const SecretsKind *kind, const Roster *roster, Error *err);

/* This node's copy, checked. A missing one gives -ENOENT, and is permanent. */
int engine_secrets_read(const Engine *engine, const SecretsKind *kind, json_object **ret, Error *err);

/* As SecretsOps.publish: makes the store's secrets equal to this voter's copy. */
int engine_secrets_publish(Engine *engine, const SecretsKind *kind, const char *generation, Error *err);
