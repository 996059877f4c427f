/* A cluster's secrets as one document, which an operator carries to nodes that have no store to ask. */
#pragma once

#include "engine/ops.h"
#include "roster/secrets.h"

#define BUNDLE_CREDENTIAL "muster.secrets"
#define BUNDLE_SIZE_MAX (128 * KIB)

/* For a cluster that does not exist yet, and so has no id. The engine needs no node, and no store. */
int bundle_create(Engine *engine, json_object **ret, Error *err);

int bundle_keep_workers_part(json_object *bundle, Error *err);

/* With SECRETS_OF_WORKERS, it leaves out what only voters need. */
int bundle_export(RosterSource *source, const Roster *roster, SecretsAudience audience, json_object **ret,
                  Error *err);

/* Refuses, permanently, one that is damaged or of another cluster. The error quotes none of it. */
int bundle_parse(const Buffer *text, const ClusterConfig *config, json_object **ret, Error *err);

/* Leaves *ret alone if the credential is not set. */
int bundle_read_credential(const ClusterConfig *config, json_object **ret, Error *err);

/* These lend, and take NULL. */
const char *bundle_cluster_id(json_object *bundle);
json_object *bundle_part(json_object *bundle, SecretsAudience audience);
