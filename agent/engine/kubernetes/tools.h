/* Running kubeadm and kubectl. All of this blocks. */
#pragma once

#include "engine/kubernetes/state.h"

/* Refuses a kubeadm that is missing or too old. */
int kubeadm_read_version(Version *ret, Error *err);

/* Whether any kubeadm runs on this node now. */
bool kubeadm_is_running(void);

/* `documents` is an array of objects, and of texts in YAML. They become the file of --config. */
int kubeadm_run(const Kubernetes *k, const StrList *arguments, json_object *documents, Error *err);

/* Appends the documents of a YAML file of at most 256 KiB to the array. */
int kubectl_read_yaml(const Kubernetes *k, const char *path, json_object *documents, Error *err);

int kubectl_apply(const Kubernetes *k, const char *source, Error *err);
