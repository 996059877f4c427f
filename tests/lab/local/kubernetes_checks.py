"""Objects that the Kubernetes tests make, and what must hold of a cluster, by its API servers' own word."""

import json

from lab.engines.kubelet import readiness
from lab.local.checks import assert_one_cluster

PODS = "/api/v1/namespaces/default/pods"
MAPS = "/api/v1/namespaces/default/configmaps"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": data}


def documents(*items):
    """For KubeadmConfig=. An item without an apiVersion is one of kubeadm's own."""
    return "".join(f"---\n{json.dumps({'apiVersion': 'kubeadm.k8s.io/v1beta4', **item})}\n" for item in items)


def run_pod(voter, name, node_name, image="lab.invalid/none", **container):
    """Returns once it is ready."""
    voter.create(PODS, {"metadata": {"name": name, "labels": {"app": name}}, "spec": {
        "nodeName": node_name, "terminationGracePeriodSeconds": 1, "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": name, "image": image, **container}]}})
    voter.wait(lambda: readiness(voter.get(f"{PODS}/{name}")) == "True", f"saw the pod {name} ready")


def protect(voter, name):
    """With a disruption budget that lets nobody evict the pod."""
    voter.create(BUDGETS, {"metadata": {"name": name},
                           "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": name}}}})


def uids(voter):
    """{name: uid} of the Nodes. A Node that was made anew has another."""
    return {name: node["metadata"]["uid"] for name, node in voter.nodes().items()}


def cluster_uid(voter):
    return voter.api("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]


def wait_nodes(voter, nodes):
    names = {node.name for node in nodes}
    voter.wait(lambda: voter.nodes().keys() == names, f"listed exactly the Nodes {sorted(names)}")


def assert_one_kubernetes(group, voters, workers=()):
    """One etcd, one Node for each, and API servers that honour each other's service account tokens."""
    first = voters[0]
    assert_one_cluster(group, voters)
    assert len({cluster_uid(voter) for voter in voters}) == 1
    wait_nodes(first, [*voters, *workers])
    assert {name for name, node in first.nodes().items() if CONTROL_PLANE in node["metadata"]["labels"]} == \
        {voter.name for voter in voters}

    token = first.api("POST", "/api/v1/namespaces/default/serviceaccounts/default/token", {"spec": {}})
    for voter in voters:
        review = voter.api("POST", "/apis/authentication.k8s.io/v1/tokenreviews",
                           {"spec": {"token": token["status"]["token"]}})
        assert review["status"].get("authenticated"), review["status"]
