/* Azure's Instance Metadata Service. Each call makes one try, and never goes through a proxy. */
#pragma once

#include <strings.h>

#include "config/config.h"
#include "io/http.h"
#include "io/json.h"

/* This VM, as the service describes it. Ids are paths in Resource Manager, not yet percent-encoded. */
typedef struct AzureInstance {
    char *vm_id, *name, *id, *location;
    char *group;   /* the id of its resource group */
    char *set;     /* the id of its scale set, or NULL */
    char *zone;    /* "" outside zones */
    char *address; /* NULL unless it has exactly one */
    char *environment;
    bool deleted_on_eviction;
} AzureInstance;

/* Start with `{ config }`. */
typedef struct AzureImds {
    const Config *config;
    AzureInstance instance; /* filled by azure_instance() */
    Usec refused_since;     /* a token, ever since */
} AzureImds;

void azure_imds_clear(AzureImds *imds);
#define auto_azure_imds CLEANUP(azure_imds_clear)

#define AZURE_INSTANCE_ITEM "instance?api-version=2021-08-01"

/* A GET of `item`, such as that one, whose reply must be JSON. */
int azure_imds_get(const AzureImds *imds, const char *item, json_object **ret, Error *err);
int azure_imds_post(const AzureImds *imds, const char *item, json_object *body, Error *err);

/* Lends. Asks only until it has succeeded once. */
int azure_instance(AzureImds *imds, const AzureInstance **ret, Error *err);

/* As CloudOps.user_data. */
int azure_user_data(const Config *config, Buffer *out, Error *err);

/* As RestDialect.fetch_token, for the managed identity that AzureIdentity= names, else the only one. */
int azure_token(AzureImds *imds, const char *resource, char **ret_token, Usec *ret_lifetime, Error *err);

/* Offline. */
int azure_check_identity(const Config *config, Error *err);

/* Azure gives names and ids back in any case. NULL equals nothing. */
static inline bool azure_eq(const char *a, const char *b) {
    return a && b && strcasecmp(a, b) == 0;
}

/* Whether this is the id of a VM of a Uniform scale set. */
static inline bool azure_is_uniform(const char *vm) {
    return strcasestr(vm, "/virtualMachineScaleSets/") != NULL;
}
