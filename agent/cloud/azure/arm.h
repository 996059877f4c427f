/* Calls to Azure Resource Manager. Each makes one try; the caller repeats it unless the error is permanent.
 */
#pragma once

#include "cloud/azure/imds.h"
#include "cloud/rest.h"

#define COMPUTE "Microsoft.Compute/"
#define COMPUTE_VERSION "api-version=2025-04-01"
#define COMPUTE_WITH_VIEW COMPUTE_VERSION "&$expand=instanceView"

typedef struct Arm Arm;

/* Does no I/O. Clients that name the same `pause_file`, in any process, obey each other's Retry-After; it may
 * be NULL. */
Arm *arm_new(const Config *config, const char *pause_file);
void arm_free(Arm *arm);

/* Lent. */
AzureImds *arm_imds(Arm *arm);

typedef struct ArmCall {
    const char *action; /* as a role names it */
    const char *path;   /* a resource's id, and what follows it; not percent-encoded */
    const char *query;  /* percent-encoded */
} ArmCall;

/* As rest_send_json(). */
int arm_get(Arm *arm, const ArmCall *call, RestReply *reply, Error *err);

/* Visits the items of every page. After an error, what was visited is no whole list. */
typedef int (*ArmVisit)(json_object *item, void *context, Error *err);
int arm_list(Arm *arm, const ArmCall *call, ArmVisit visit, void *context, Error *err);

/* As rest_send(). A 202 has only begun the work: see operation.h. */
int arm_post(Arm *arm, const ArmCall *call, json_object *body, RestReply *reply, Error *err);

/* As rest_send(), for a URL that a reply gave. -EPERM if it would take the token elsewhere. */
int arm_follow(Arm *arm, const ArmCall *call, const char *url, RestReply *reply, Error *err);

/* "Microsoft.Compute/virtualMachines/VERB", or the same for a VM of a Uniform set. */
char *arm_vm_action(const char *vm, const char *verb);

/* The first code in `statuses` that starts with `prefix`, without it; else NULL. */
const char *arm_status(json_object *view, const char *prefix);
