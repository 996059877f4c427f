"""From the start of three control planes until all are ready, beside kubeadm init and two joins in turn.

kubeadm, etcd and the control plane's programs are real. Both sides have the stand-in kubelet, and pull no images.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab.bench import compare
from lab.local.kubernetes import kubernetes_group, version
from lab.local.kubernetes_checks import documents

TOKEN, KEY = "abcdef.0123456789abcdef", "ab" * 32

# kubeadm would start the kubelet through systemd, and waits for its health port.
KUBELET = f"""
mkdir /run/health && printf ok >/run/health/healthz
{sys.executable} -m http.server --bind 127.0.0.1 --directory /run/health 10248 &
until [ -e /var/lib/kubelet/config.yaml ]; do sleep 0.05; done
exec "$0" --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf "$@"
"""


@contextlib.contextmanager
def three_nodes():
    with tempfile.TemporaryDirectory() as directory, kubernetes_group(Path(directory)) as group:
        group.configure(Cluster={"Size": 3}, Etcd={"Option": None})
        group.static_pods.append("kube-scheduler")
        yield group, [group.add() for _ in range(3)]


def with_muster():
    with three_nodes() as (group, nodes):
        began = time.monotonic()
        for node in nodes:
            node.start()
        signals = group.cloud.wait_for_signals(3, timeout=600)
        assert [signal.status for signal in signals] == ["success"] * 3, group.logs()
        return signals[-1].time - began


def kubeadm(node, verb, *settings):
    node.path("/images/etcd").symlink_to(node.group.etcd)
    node.put("/etc/kubeadm.yaml", documents(*settings))
    subprocess.Popen([*node.entrance, "/usr/bin/env", "PATH=/usr/bin", "sh", "-c", KUBELET, node.path("/bin/kubelet"),
                      f"--hostname-override={node.name}", f"--node-ip={node.address}"],
                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    result = node.run("kubeadm", *verb, "--config=/etc/kubeadm.yaml", "--skip-phases=preflight")
    assert result.returncode == 0, result.stdout + result.stderr


def by_kubeadm():
    def own(node):
        return {"localAPIEndpoint": {"advertiseAddress": node.address}, "certificateKey": KEY}

    def registration(node):
        return {"nodeRegistration": {"name": node.name, "criSocket": "unix:///run/none.sock"}}

    with three_nodes() as (_, [first, *others]):
        endpoint, began = f"{first.address}:6443", time.monotonic()
        kubeadm(first, ["init", "--upload-certs"],
                {"kind": "InitConfiguration", "bootstrapTokens": [{"token": TOKEN}], **own(first),
                 **registration(first)},
                {"kind": "ClusterConfiguration", "kubernetesVersion": version(), "controlPlaneEndpoint": endpoint,
                 "etcd": {"local": {"imageTag": version()}}})
        for node in others:
            kubeadm(node, ["join"], {
                "kind": "JoinConfiguration", "controlPlane": own(node), **registration(node),
                "discovery": {"bootstrapToken": {"token": TOKEN, "apiServerEndpoint": endpoint,
                                                 "unsafeSkipCAVerification": True}}})
        return time.monotonic() - began


compare("Forming 3 Kubernetes control planes", {"muster": with_muster, "kubeadm init and join": by_kubeadm})
