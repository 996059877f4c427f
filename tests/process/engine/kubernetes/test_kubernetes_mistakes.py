"""What is wrong with the user's kubeadm documents, patches or manifests reaches the status and the signal."""

import json

import pytest

from lab.local.checks import wait_verdict
from lab.local.kubernetes_checks import MAPS, config_map, documents

CONFIG = "/etc/kubeadm.yaml"


def failure_of(group, node):
    verdict = wait_verdict(group, node.start())
    assert verdict.status == "failure", node.log()
    return verdict.reason


@pytest.mark.parametrize("text, cause", [
    (documents({"kind": "ClusterConfiguration", "etcd": {"local": {}}}), "remove etcd from its ClusterConfiguration"),
    ("apiVersion: kubeadm.k8s.io/v1beta4\r\nkind: InitConfiguration\r\nnodeRegistration:\r\n  name: mine # why not\r\n",
     "nodeRegistration.name"),
    (documents({"apiVersion": "kubeadm.k8s.io/v1beta3", "kind": "ClusterConfiguration"}), "kubeadm config migrate"),
    (documents(config_map("misplaced")), "Manifests="),
    (documents({"kind": "ClusterConfiguration", "apiServer": {"extraArg": []}}), "extraArg"),
    ("kind: [", "KubeadmConfig="),
], ids=["etcd", "name", "old", "object", "misspelt", "damaged"])
def test_a_wrong_kubeadm_document_is_named(group, text, cause):
    group.files[CONFIG] = text
    node = group.add(Kubernetes={"KubeadmConfig": CONFIG})
    assert cause in failure_of(group, node) and cause in node.wait_failed()
    assert not node.path("/etc/kubernetes/manifests/kube-apiserver.yaml").exists()


def test_a_cluster_that_was_set_up_by_hand_is_left_alone(group):
    group.files["/etc/kubernetes/pki/ca.key"] = "the operator's"
    node = group.add()
    assert "/etc/kubernetes/pki/ca.key" in failure_of(group, node)
    assert node.path("/etc/kubernetes/pki/ca.key").read_text() == "the operator's" and not group.roster()


@pytest.mark.long
def test_a_missing_container_runtime_is_named(group):
    node = group.add(Node={"Timeout": "60s"}, Kubernetes={"IgnoreChecks": None})
    node.start().wait_log("kubeadm")
    verdict = wait_verdict(group, node)
    assert verdict.status == "failure" and "kubeadm" in verdict.reason, node.log()


@pytest.mark.long
def test_a_manifest_that_is_refused_keeps_the_node_from_success_until_it_is_mended(group):
    group.files["/etc/add-on.yaml"] = json.dumps(config_map("Not_A_Name"))
    node = group.add(Node={"Timeout": "1h"}, Cluster={"Size": 1}, Kubernetes={"Manifests": "/etc/add-on.yaml"}).start()
    node.wait(lambda: "Not_A_Name" in node.step("cluster")["detail"], "named the cause")
    assert "Manifests=/etc/add-on.yaml" in node.log() and group.verdicts(node) == []

    node.put("/etc/add-on.yaml", json.dumps(config_map("mended")))
    assert node.wait_ready().get(f"{MAPS}/mended")


@pytest.mark.long
def test_a_controller_manager_that_cannot_start_keeps_the_node_from_success(group):
    group.files[CONFIG] = documents({"kind": "ClusterConfiguration",
                                     "controllerManager": {"extraArgs": [{"name": "misspelt", "value": "1"}]}})
    node = group.add(Cluster={"Size": 1}, Kubernetes={"KubeadmConfig": CONFIG}).start()
    node.wait_log("kube-controller-manager-node1")
    assert group.verdicts(node) == []
