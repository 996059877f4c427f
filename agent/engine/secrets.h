/* The life of the secrets that muster makes for a cluster: the founder creates them in the store, every node
 * copies them to beside its data, and the newer of the two copies replaces the other. */
#pragma once

#include "engine/ops.h"

/* What differs between engines. */
struct SecretsKind {
    /* Fills in the voters' secrets for a new cluster. */
    int (*create)(Engine *engine, const Roster *claim, json_object *secrets, Error *err);

    /* Refuses the secrets of a cluster that was founded with other settings than this node's. */
    int (*check)(const Engine *engine, json_object *secrets, Error *err);

    /* The rest is NULL for an engine without workers. This copies what they may know. */
    void (*share)(json_object *of_voters, json_object *of_workers);

    /* Gives the workers a new certificate if theirs is due, or is not from the CA that signs; 1 if so. */
    int (*renew_workers)(Engine *engine, json_object *of_voters, Error *err);

    /* The trust_version() that this worker's engine was started with. */
    uint64_t (*started_with)(const Engine *engine);
};

/* Where this node keeps its copy. */
char *engine_secrets_path(const Engine *engine);

/* Copies the secrets for this node's role from the store. A founder creates them first. */
int engine_secrets_fetch(Engine *engine, const SecretsKind *kind, const Roster *roster, Error *err);

/* This node's copy, checked. A missing one gives -ENOENT, and is permanent. */
int engine_secrets_read(const Engine *engine, const SecretsKind *kind, json_object **ret, Error *err);

/* The newer of this node's copy and the store's, which is then this node's copy. A voter also mends the
 * store's if that is older, missing or damaged. */
int engine_secrets_follow(Engine *engine, const char *generation, json_object **ret, Error *err);

/* As SecretsOps.publish: the same, and then the workers' part. Of two equally new copies, this voter's wins.
 */
int engine_secrets_publish(Engine *engine, const SecretsKind *kind, const char *generation, Error *err);
