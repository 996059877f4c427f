/* Kubernetes through kubeadm, with muster's own etcd under every control plane. */
#pragma once

#include "engine/ops.h"

extern const EngineOps kubernetes_engine;
