"""Guests with the real kubeadm, kubelet and containerd. They reach no registry, so they make their own images."""

import json
import subprocess

from lab.clouds.aws.guests import BUCKET
from lab.local.kubernetes import HOOK, programs, version
from lab.local.kubernetes_checks import documents
from lab.local.namespaces import HUB_ADDRESS, SUBNET
from lab.vm.etcd_guests import IMAGE_FILES
from lab.vm.network import SERVICE_URL
from lab.wait import until

STATIC_PODS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
BUSYBOX = "lab.invalid/busybox:1"
SLOWDOWN = 5
PATIENCE = 2 * 3600

USER_DATA = f"""\
#muster
[Cluster]
Type=kubernetes
Name=prod
Role={{role}}
Size={{size}}
Store=s3://{BUCKET}/prod

[Volume data]
Device=serial:data
Where=/var/lib/muster-etcd

[Signal]
Type=cloudformation
"""

# As in Kubernetes' own packages.
KUBELET_UNIT = """\
[Unit]
Wants=network-online.target
After=network-online.target containerd.service
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
    --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
"""

CONTAINERD = """\
version = 2
disabled_plugins = ["io.containerd.snapshotter.v1.aufs"]
[debug]
  level = "warn"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{pause}"
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = {{ SystemdCgroup = true }}
"""

# containerd's shims ignore SIGTERM, and would hold up a shutdown for 90 s.
CONTAINERD_UNIT = """\
[Service]
ExecStartPost=/usr/local/sbin/lab-images
KillMode=mixed
"""

# One small image under every name. The control plane's programs are mounted into it, which saves minutes of
# unpacking, and need the loader. Its own command prints the boot's id and waits.
IMPORT_IMAGES = """\
#!/bin/sh
set -eu
[ ! -e /var/lib/lab-images ] || exit 0
cd "$(mktemp -d)"
cp /usr/share/lab/busybox.tar layer.tar
tar -C / -rhf layer.tar lib64/ld-linux-x86-64.so.2
cp /usr/share/lab/manifest.json .
cat >config.json <<END
{"architecture": "amd64", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/bin"], "Cmd": ["sh", "-c",
     "trap exit TERM; cat /proc/sys/kernel/random/boot_id; sleep 1000000 & wait"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -c1-64)"]}}
END
tar -c layer.tar manifest.json config.json | ctr --timeout=0 --connect-timeout=10m -n k8s.io images import -
sync
touch /var/lib/lab-images
"""

NETWORK_PLUGIN = json.dumps({"cniVersion": "0.4.0", "name": "lab", "plugins": [
    {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "dataDir": "/run/cni-addresses"}}]})

# An emulated control plane is too slow for its probes and leases, and the add-ons have no images.
FOR_EMULATION = {
    **IMAGE_FILES,
    "/etc/muster/muster.conf.d/20-kubernetes.conf": """\
[Node]
Timeout=1h
[Kubernetes]
IgnoreChecks=NumCPU ExternalEtcdVersion
PatchDirectory=/etc/muster/patches
KubeadmConfig=/etc/muster/kubeadm.yaml
""",
    "/etc/muster/kubeadm.yaml": documents(
        {"kind": "InitConfiguration", "skipPhases": ["addon"], "timeouts": {"kubernetesAPICall": "10m"}},
        {"kind": "ClusterConfiguration", **{part: {"extraArgs": [
            {"name": "leader-elect-lease-duration", "value": "150s"},
            {"name": "leader-elect-renew-deadline", "value": "120s"},
            {"name": "leader-elect-retry-period", "value": "10s"}]} for part in ("controllerManager", "scheduler")}}),
    **{f"/etc/muster/patches/{name}.json": json.dumps({"spec": {
        "volumes": [{"name": "programs", "hostPath": {"path": "/usr/local/bin"}}],
        "containers": [{"name": name, "livenessProbe": None, "startupProbe": None, "readinessProbe": None,
                        "volumeMounts": [{"name": "programs", "mountPath": "/usr/local/bin"}]}]}})
       for name in STATIC_PODS},
}


def image_options(control_plane=False):
    """For make_lab() or image.build()."""
    names = subprocess.check_output([programs() / "kubeadm", "config", "images", "list",
                                     f"--kubernetes-version={version()}"], text=True).split()
    pause, = (name for name in names if "/pause:" in name)
    files = {
        "/etc/systemd/system/kubelet.service": KUBELET_UNIT,
        "/etc/containerd/config.toml": CONTAINERD.format(pause=pause),
        "/etc/systemd/system/containerd.service.d/lab.conf": CONTAINERD_UNIT,
        "/usr/local/sbin/lab-images": IMPORT_IMAGES,
        "/usr/share/lab/manifest.json": json.dumps([{"Config": "config.json", "Layers": ["layer.tar"],
                                                     "RepoTags": names if control_plane else [pause, BUSYBOX]}]),
        "/etc/kubernetes/manifests/.kubelet-keep": "",
        "/etc/sysctl.d/kubernetes.conf": "net.ipv4.ip_forward=1\n",
        **(FOR_EMULATION if control_plane else {}),
    }
    tools = ["kubeadm", "kubelet", *(["kubectl", *STATIC_PODS] if control_plane else [])]
    return {"files": files, "enable": ["containerd.service", "kubelet.service"],
            "packages": ["containernetworking-plugins"], "programs": [programs() / name for name in tools]}


def cluster_guest(aws, role, size):
    """For an image with the control plane."""
    return aws.guest(USER_DATA.format(role=role, size=size), disks=[aws.lab.disk("data")],
                     memory=1024 if role == "worker" else 2048)


def wait_for_success(aws, guest):
    signal, = until(lambda: aws.signals(guest), f"a signal from {guest.name}", timeout=PATIENCE)
    assert signal.status == "success", signal.reason


def kubectl(guest, *arguments):
    guest.put("/run/kubeconfig", guest.insist("muster", "kubeconfig"), mode=0o600)
    return guest.insist("kubectl", "--kubeconfig=/run/kubeconfig", *arguments)


class BridgeSegment:
    """In place of a lab's first network: the guests' eth0 is on the bridge of lab.local.kubernetes."""

    def __init__(self, directory):
        self.script = directory / "plug-in"
        self.script.write_text('#!/bin/sh\nexec ip link set "$1" master hub up\n')
        self.script.chmod(0o755)

    def address(self, number):
        return f"{SUBNET}.{100 + number}"

    def netdev(self):
        return f"tap,script={self.script},downscript=no"


def worker_guest(lab, group):
    """An instance of the group's cloud, beside its nodes. Its record there is its `vm`."""
    lab.segments[0] = BridgeSegment(lab.directory)
    guest = lab.guest("worker", late_address=True)
    guest.kernel_options = [f"lab.address=eth0,{guest.address}/24", f"lab.gateway={HUB_ADDRESS}"]
    guest.vm = group.launch_vm(guest.address)
    guest.vm.user_data = (f"#muster\n[Node]\nPlatform=aws\nTimeout=30min\n[Cluster]\nType=kubernetes\nName=prod\n"
                          f"Role=worker\nStore=s3://acme/prod\nTerminationHook={HOOK}\n"
                          f"[Signal]\nType=webhook\nURL={SERVICE_URL}/webhook/group\n")
    guest.services[80] = group.cloud.listen("127.0.0.1", 0, guest.vm).port
    guest.dmi = {"sys_vendor": "Amazon EC2", "board_asset_tag": guest.vm.id}
    return guest
