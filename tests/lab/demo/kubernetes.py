"""VMs with blank disks become one Kubernetes cluster, with the real kubeadm, kubelet and containerd."""

import os

from lab.clouds.aws.guests import Aws
from lab.demo import boot, heading, show, show_command
from lab.vm import GIB, Lab, image
from lab.vm.inspection import status
from lab.vm.kubernetes_guests import PATIENCE, SLOWDOWN, USER_DATA, cluster_guest, image_options, kubectl


def main(directory):
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    size = 3 if len(os.sched_getaffinity(0)) >= 2 and memory >= 12 * GIB else 1
    with Lab(directory, image.build(**image_options(control_plane=True)), slowdown=SLOWDOWN) as lab:
        aws = Aws(lab)
        heading("Every control plane gets a blank disk and this user data; the worker's has Role=worker")
        show(USER_DATA.format(role="control-plane", size=size))
        guests = [cluster_guest(aws, role, size) for role in ["control-plane"] * size + ["worker"]]
        boot(guests, aws.cloud, timeout=PATIENCE)

        first = guests[0]
        show_command(first.name, "muster status", status(first).stdout)
        heading("The Nodes are NotReady until the cluster is given a network plug-in")
        for command in ("get nodes", "get pods --all-namespaces"):
            show_command(first.name, f"kubectl {command}", kubectl(first, *command.split()))
