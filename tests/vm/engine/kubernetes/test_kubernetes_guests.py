"""The packaged units with the real kubeadm, kubelet and containerd."""

import json

import pytest

from lab.clouds.aws.guests import Aws
from lab.vm.inspection import serial_under
from lab.vm.kubernetes_guests import SLOWDOWN, cluster_guest, image_options, kubectl, wait_for_success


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
