/* Azure's public cloud and its national ones. */
#pragma once

#include "cloud/azure/imds.h"

/* How long a new role assignment can take to apply, Microsoft says. */
#define AZURE_DENIAL_PATIENCE (10 * MINUTE)

typedef struct AzureEnvironment {
    const char *name, *arm, *blob_suffix;
} AzureEnvironment;

const AzureEnvironment *azure_public_cloud(void);

/* This VM's. One that muster does not know is a permanent error, which names `key` of [Endpoints]. */
int azure_environment(AzureImds *imds, const char *key, const AzureEnvironment **ret, Error *err);
