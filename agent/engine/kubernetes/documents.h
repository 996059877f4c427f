/* kubeadm's configuration: the documents of KubeadmConfig=, with muster's own settings added. */
#pragma once

#include "engine/kubernetes/state.h"

#define KUBERNETES_PATCHES KUBERNETES_DIRECTORY "/muster-patches"
#define KUBERNETES_ETCD_PKI KUBERNETES_PKI "/etcd"
#define KUBERNETES_ETCD_CLIENT "apiserver"

/* An array, empty without KubeadmConfig=. Refuses, permanently, what muster must set itself. It blocks. */
int documents_read(const Kubernetes *k, json_object **ret, Error *err);

/* The document of that kind, lent; or NULL. */
json_object *documents_find(json_object *documents, const char *kind);

/* These give new arrays, for `kubeadm init` and for `kubeadm join`. */
json_object *documents_for_control_plane(const Kubernetes *k, json_object *of_user);
json_object *documents_for_worker(const Kubernetes *k, json_object *of_user, const char *discovery_file,
                                  const char *token);

/* --skip-phases with these, and with those of the user's document, which the option would override. */
char *documents_skip_option(json_object *documents, const char *kind, const char *phases);
