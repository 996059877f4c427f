"""Three control planes and a worker, as `muster run` processes, become one Kubernetes cluster."""

import os
import signal
import subprocess
import sys
import time

from lab.demo import follow, heading, show, show_command
from lab.local.kubernetes import kubernetes_group


def offer_shell(node, kubeconfig):
    """The cluster's network exists only for this process and its children."""
    tools = node.group.directory / "tools"
    tools.mkdir()
    (tools / "kubectl").symlink_to(node.path("/bin/kubectl").resolve())
    heading("kubectl works in this shell, which reaches nothing but the cluster. Type exit to end the demo.")
    signal.signal(signal.SIGINT, lambda *_: None)
    subprocess.run(["bash", "--norc"], check=False, env={
        **os.environ, "KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(tools / "cache"), "PS1": "demo$ ",
        "PATH": f"{tools}:{os.environ['PATH']}", "no_proxy": "*", "NO_PROXY": "*"})


def main(directory):
    with kubernetes_group(directory) as group:
        group.add_network_plugin()
        group.static_pods.append("kube-scheduler")
        began = time.monotonic()
        first, *_ = (group.add().start() for _ in range(3))
        group.add_worker().start()
        heading("The first control plane's configuration; the others differ in id and address")
        show(first.config.read_text())
        heading("The nodes start together. kubeadm, etcd and the control plane are real; the kubelet is a stand-in "
                "that runs no container")
        follow({node.name: node.log for node in group.nodes}, group.cloud, began)

        show_command(first.name, "muster members", first.muster("members").stdout)
        kubeconfig = directory / "kubeconfig"
        kubeconfig.write_text(first.muster("kubeconfig").stdout)
        show_command(first.name, "muster kubeconfig >kubeconfig", "")
        for command in ("get nodes", "get pods --all-namespaces"):
            result = group.kubectl(kubeconfig, *command.split())
            show_command("", f"kubectl {command}", result.stdout + result.stderr)
            result.check_returncode()
        if sys.stdin.isatty():
            offer_shell(first, kubeconfig)
