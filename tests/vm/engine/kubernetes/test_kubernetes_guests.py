"""The packaged units with the real kubeadm, kubelet and containerd."""

import json

import pytest

from lab.clouds.aws.guests import Aws
from lab.engines.kubelet import readiness
from lab.local.kubernetes import kubernetes_group
from lab.local.kubernetes_checks import PODS, run_pod, uids
from lab.vm import image
from lab.vm.inspection import serial_under, wait_settled
from lab.vm.kubernetes_guests import (BUSYBOX, NETWORK_PLUGIN, SLOWDOWN, cluster_guest, image_options, kubectl,
                                      wait_for_success, worker_guest)
from lab.wait import PATIENCE, until


@pytest.fixture
def options():
    """Making the image needs the host's network, which a test that has its `group` has left."""
    options = image_options()
    image.build(**options)
    return options


@pytest.fixture
def group(options, tmp_path, monkeypatch):
    monkeypatch.setattr("lab.local.PATIENCE", PATIENCE)
    with kubernetes_group(tmp_path) as group:
        yield group


@pytest.mark.crowd
def test_a_worker_joins_runs_a_pod_reboots_and_is_drained(options, group, make_lab):
    """Its control plane is made of processes. kubeadm's checks all apply to the guest."""
    group.use_aws()
    group.configure(Cluster={"Size": 1})
    voter = group.add().start()
    guest = worker_guest(make_lab(**options), group).start()
    name, path = guest.vm.id, f"/api/v1/nodes/{guest.vm.id}"

    def verdicts():
        return [each for each in group.cloud.signals if (each.node, each.kind) == (name, "webhook")]

    def pod_says():
        return voter.api("GET", f"{PODS}/hello/log", tolerate=[400, 404, 500]) or ""

    def wait_for_the_pod():
        boot = guest.read("/proc/sys/kernel/random/boot_id")
        until(lambda: boot in pod_says(), "the pod to run in this boot", longest_pause=3)

    voter.wait_ready()
    verdict, = until(verdicts, "the worker's signal", timeout=2 * PATIENCE)
    assert verdict.status == "success", verdict.reason
    assert readiness(voter.get(path)) != "True", "it has no network plug-in yet"
    assert {"type": "InternalIP", "address": guest.address} in voter.get(path)["status"]["addresses"]
    before = uids(voter)
    certificate = guest.out("readlink", "/var/lib/kubelet/pki/kubelet-client-current.pem")

    guest.put("/etc/cni/net.d/lab.conflist", NETWORK_PLUGIN)
    run_pod(voter, "hello", name, BUSYBOX)
    wait_for_the_pod()

    wait_settled(guest.reboot())
    wait_for_the_pod()
    assert uids(voter) == before and len(verdicts()) == 1
    assert guest.out("readlink", "/var/lib/kubelet/pki/kubelet-client-current.pem") == certificate
    assert not guest.succeeds("test", "-e", "/etc/kubernetes/bootstrap-kubelet.conf")

    action = group.scaling.terminate(guest.vm)
    until(lambda: action.result, "the answer to the termination hook")
    pod = voter.get(f"{PODS}/hello")
    assert not pod or pod["status"]["phase"] in ("Succeeded", "Failed")
    assert "leaving all the same" not in guest.journal("--identifier=muster")
    guest.power_cut()
    guest.vm.state = "terminated"
    until(lambda: not voter.get(path), "the Node to be deleted")


@pytest.mark.long
@pytest.mark.crowd
@pytest.mark.parametrize("size", [1, 3])
def test_control_planes_and_a_worker_go_from_blank_disks_to_their_signals(make_lab, size):
    aws = Aws(make_lab(slowdown=SLOWDOWN, **image_options(control_plane=True)))
    first, *others = [cluster_guest(aws, "control-plane", size) for _ in range(size)] + \
        [cluster_guest(aws, "worker", size)]
    wait_for_success(aws, first.start())
    assert serial_under(first, "/var/lib/muster-etcd/data/member") == "data"
    server = first.out("pgrep", "--exact", "kube-apiserver")

    for guest in others:
        guest.start()
    for guest in others:
        wait_for_success(aws, guest)
    nodes = json.loads(kubectl(first, "get", "nodes", "--output=json"))["items"]
    assert {node["metadata"]["name"] for node in nodes} == {guest.instance.id for guest in aws.lab.guests}
    assert first.out("pgrep", "--exact", "kube-apiserver") == server
    assert len(aws.cloud.signals) == size + 1
