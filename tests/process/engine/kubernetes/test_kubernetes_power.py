"""A node loses power after each phase of its first boot in turn, and each boot gets one phase further."""

import pytest

from lab.local.kubernetes_checks import assert_one_kubernetes
from lab.local.strikes import Strike

pytestmark = pytest.mark.long


def cut_after_change(node, change, position=1):
    strike = Strike(node.directory / "changes", position, "power", change)
    strike.log.unlink(missing_ok=True)
    node.start(strike.environment).wait(strike.struck, f"came to {change}")
    node.kill()


def cut_after_kubeadm(node, arguments, lost=()):
    """kubeadm syncs nothing, so the files that match `lost` are left empty."""
    tool, done = node.path("/bin/kubeadm"), node.path("/run/kubeadm-is-done")
    real = tool.readlink()
    tool.unlink()
    tool.write_text(f'#!/bin/sh\n"{real}" "$@" || exit\ncase "$*" in {arguments}) : >"{done}"; kill -STOP $$ ;; esac\n')
    tool.chmod(0o755)
    node.start().wait(done.exists, f"ran kubeadm {arguments}")
    node.kill()
    tool.unlink()
    tool.symlink_to(real)
    for pattern in lost:
        assert (paths := list(node.root.glob(pattern))), pattern
        for path in paths:
            path.write_text("")


def cut_when(node, condition, what):
    node.start().wait(condition, what)
    node.kill()


def cut_through_local_phases(node):
    for change in ("/pki/muster.json", "/kubernetes/pki/ca.crt", "/pki/sa.pub"):
        cut_after_change(node, change)
    cut_after_kubeadm(node, "init*wait-control-plane*", lost=[
        "etc/kubernetes/pki/*.crt", "etc/kubernetes/pki/*.key", "etc/kubernetes/*.conf", "etc/kubernetes/manifests/*",
        "var/lib/kubelet/config.yaml", "var/lib/kubelet/kubeadm-flags.env"])
    cut_after_change(node, "/pki/muster.json", position=2)
    cut_when(node, lambda: node.pid_of("kube-apiserver"), "started its API server")
    cut_after_change(node, "/api/v1/nodes/")


def test_a_founder_a_joiner_and_a_worker_each_end_with_one_node(group):
    group.use_s3()
    group.configure(Cluster={"Size": 2}, Node={"Timeout": "1h"})
    founder, joiner, worker = group.add(), group.add(), group.add_worker()

    for change in ("/roster.json", "/secrets/voters/", "/stamp.json", "/kv/txn"):
        cut_after_change(founder, change)
    cut_through_local_phases(founder)
    cut_after_kubeadm(founder, "init*--skip-token-print*")
    cut_after_change(founder, "/kube-system/secrets")
    cut_after_change(founder, "/kv/txn")
    founder.start().wait_ready()

    for change in ("/member/add", "/member/promote"):
        cut_after_change(joiner, change)
    cut_through_local_phases(joiner)
    joiner.start().wait_ready()

    for change in ("/secrets.json", "/worker.json", "/pki/muster.json"):
        cut_after_change(worker, change)
    cut_after_kubeadm(worker, "join*", lost=["etc/kubernetes/pki/ca.crt", "etc/kubernetes/bootstrap-kubelet.conf",
                                             "var/lib/kubelet/config.yaml"])
    cut_when(worker, worker.path("/etc/kubernetes/kubelet.conf").exists, "began its TLS bootstrap")
    cut_after_change(worker, "/api/v1/nodes/")
    worker.start().wait_ready()

    assert_one_kubernetes(group, [founder.wait_ready(), joiner.wait_ready()], [worker])
    for node in group.nodes:
        assert set(group.verdicts(node)) == {"success"} and node.set_aside() == []
