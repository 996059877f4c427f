/* Calls to an API server. */
#pragma once

#include "engine/kubernetes/state.h"

#define KUBERNETES_OWN_CERTIFICATE "muster"

/* To this node's endpoint: a control plane as an administrator, and a worker as its kubelet. A PATCH is a
 * merge patch. `body` and `ret` may be NULL. -EACCES  the certificate or token is rejected -ENOENT  no such
 * object -EEXIST  it exists already, or has changed -EBUSY   not now, as when a disruption budget forbids an
 * eviction */
int kubernetes_call(Kubernetes *k, const char *method, const char *path, json_object *body, json_object **ret,
                    Error *err);

/* A GET for a worker that has not joined, with the token of its secrets. */
int kubernetes_get_as_newcomer(Kubernetes *k, json_object *secrets, const char *address, const char *path,
                               json_object **ret, Error *err);
