"""Nodes with Type=kubernetes: real kubeadm, etcd, API servers and controller managers, and a stand-in kubelet.

muster uses the real paths and ports, so each node has its own network, /etc, /var/lib and /run. That needs root."""

import contextlib
import functools
import os
import shlex
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from lab.clouds.aws import Cloud
from lab.drivers import AGENT, ROOT
from lab.engines.kubelet import Client, Refused
from lab.engines.pki import Pair
from lab.local import PATIENCE, Group, Node, merged
from lab.local.namespaces import HUB_ADDRESS, SUBNET, Bridge, inside, ip
from lab.wait import until

CURRENT, OLDER = "KUBERNETES_BIN", "OLDER_KUBERNETES_BIN"
HOST_FILES = ["nsswitch.conf", "ld.so.cache", "os-release"]
HOOK = "leave"
CLONED_MACHINE_ID = "c10ed" + "0" * 27
BOOT = 'for each in etc var/lib run; do mount -n --bind "$0/$each" "/$each" || exit; done; PATH=$0/bin exec "$@"'


def programs(release=CURRENT):
    if release not in os.environ:
        raise unittest.SkipTest(f"{release} is not set; scripts/test sets it")
    return Path(os.environ[release])


@functools.cache
def version(release=CURRENT):
    """Such as v1.34.3."""
    return subprocess.check_output([programs(release) / "kubeadm", "version", "--output=short"], text=True).strip()


class KubernetesNode(Node):
    def __init__(self, group, name, address, settings):
        super().__init__(group, name, address, settings)
        self.root = self.directory / "root"
        self.data = self.path("/var/lib/muster-etcd/data")
        self.vm = None
        self.network = group.bridge.add_host(address)
        with inside(self.network):
            ip(f"route add default via {HUB_ADDRESS}")
        self.entrance = [shutil.which("nsenter"), f"--net=/proc/{os.getpid()}/fd/{self.network}",
                         shutil.which("unshare"), "--mount", "/bin/sh", "-c", f"PATH=/usr/bin:/bin; {BOOT}", self.root]
        for directory in ("etc", "var/lib", "run"):
            (self.root / directory).mkdir(parents=True)
        for name in HOST_FILES:
            shutil.copy(f"/etc/{name}", self.path("/etc"))
        self.put("/etc/passwd", "root:x:0:0::/root:/bin/sh\n")
        self.put("/etc/hosts", "127.0.0.1 localhost\n")
        self.put("/etc/machine-id", CLONED_MACHINE_ID + "\n")
        for path, content in group.files.items():
            self.put(path, content)
        self.install(group.release)

    def path(self, path):
        """Where the test finds one of the node's files."""
        return self.root / path.lstrip("/")

    def put(self, path, content):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_text(content)

    def install(self, release):
        """/bin is all of its PATH. It has no systemctl, and never the real kubelet."""
        source, tools, images = programs(release), self.path("/bin"), self.path("/images")
        for directory in (tools, images):
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
        for program in (source / "kubeadm", source / "kubectl", shutil.which("openssl")):
            (tools / Path(program).name).symlink_to(program)
        for name in self.group.static_pods:
            (images / name).symlink_to(source / name)
        command = shlex.join([sys.executable, str(ROOT / "tests/lab/engines/kubelet.py"), str(images),
                              version(release)])
        self.put("/bin/kubelet", f'#!/bin/sh\nunset LD_PRELOAD\nexec {command} "$@"\n')
        (tools / "kubelet").chmod(0o755)

    def environment(self):
        direct = {key: value for key, value in super().environment().items() if not key.lower().endswith("_proxy")}
        return {**direct, "HOME": str(self.directory)}

    def start(self, environment=None):
        self.kill()
        shutil.rmtree(self.path("/run"))
        self.path("/run").mkdir()
        return super().start(environment)

    def run(self, *command):
        """On the node, whether or not muster runs there."""
        return subprocess.run([*self.entrance, *command], env=self.environment(), stdin=subprocess.DEVNULL, text=True,
                              capture_output=True, timeout=PATIENCE, check=False)

    def processes(self):
        """{pid: arguments} of all that has been started in this node's network."""
        network, found = os.fstat(self.network).st_ino, {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (entry / "ns/net").stat().st_ino == network and int(entry.name) != os.getpid():
                    found[int(entry.name)] = (entry / "cmdline").read_text().split("\0")
        return found

    def pid_of(self, program):
        """Of etcd, kubelet.py or a static pod's program; None if it does not run."""
        return next((pid for pid, words in self.processes().items()
                     if program in (Path(word).name for word in words[:2])), None)

    def engine_pid(self):
        return self.pid_of("etcd")

    def send(self, number):
        """Returns whether there was any process."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, number)
        for pid in (found := self.processes()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        return bool(found)

    def kill(self):
        until(lambda: not self.send(signal.SIGKILL), f"the processes of {self.name} to end")
        if self.process:
            self.process.wait()

    def pod_log(self, name):
        path = self.path(f"/var/lib/pod-logs/{name}")
        return path.read_text(errors="replace") if path.exists() else ""

    def ask(self, method, path, body=None, tolerate=()):
        """This node's own API server, once, as an administrator. Raises Refused."""
        client = Client(f"https://{self.address}:6443", *self.group.administrator(self))
        with contextlib.closing(client.link):
            return client.call(method, path, body, tolerate)

    def api(self, method, path, body=None, tolerate=()):
        """Tries until it is answered, so the request must be safe to repeat. A tolerated status gives None."""
        refusals = []

        def attempt():
            try:
                return [self.ask(method, path, body, tolerate)]
            except Refused as refusal:
                refusals.append(refusal)

        try:
            return self.wait(attempt, f"answered {method} {path}")[0]
        except TimeoutError as error:
            raise error from refusals[-1]

    def get(self, path):
        """The object, or None."""
        return self.api("GET", path, tolerate=[404])

    def create(self, collection, document):
        self.api("POST", collection, document, tolerate=[409])

    def items(self, collection):
        """{name: object}"""
        return {item["metadata"]["name"]: item for item in self.api("GET", collection)["items"]}

    def nodes(self):
        return self.items("/api/v1/nodes")


class KubernetesGroup(Group):
    """The attributes `files`, `release` and `static_pods` make up the image of the nodes that are added next."""

    def __init__(self, directory, cloud, bridge, muster):
        newer = [path for path in os.environ.get("ETCD_BINARIES", "").split(":") if "etcd-3.5" in path]
        super().__init__(directory, cloud, muster, etcd=newer[-1] if newer else None)
        self.bridge, self.subnet = bridge, SUBNET
        self.files, self.release = {}, CURRENT
        self.static_pods = ["kube-apiserver", "kube-controller-manager"]
        self.scaling = None
        self.credentials = None
        self.engine.node_settings = lambda node: {}
        self.configure(Cluster={"Type": "kubernetes"}, Kubernetes={"IgnoreChecks": "all"}, **self.engine.eager)

    def verdicts(self, node):
        return [each.status for each in self.cloud.signals if (each.node, each.kind) == (node.name, "webhook")]

    def __exit__(self, *details):
        super().__exit__(*details)
        self.bridge.close()

    def use_aws(self):
        """Nodes are then instances, each with its `vm`, of the Auto Scaling group `scaling`."""
        self.use_s3()
        self.scaling = self.cloud.autoscaling.create_group("prod", termination_hook=HOOK)
        self.environment = {}
        self.configure(Cluster={"TerminationHook": HOOK, "Peers": "none"})

    def launch_vm(self, address):
        vm = self.cloud.add_instance(address=address)
        self.scaling.launch(vm)
        return vm

    def destroy(self, node):
        node.kill()
        node.vm.state = "terminated"

    def add_network_plugin(self):
        """Without one, Nodes are NotReady and only pods on the host's network run."""
        self.files["/etc/cni/net.d/lab.conflist"] = "{}"

    def add(self, name=None, address=None, **settings):
        number, vm = len(self.nodes) + 1, None
        address = address or self.address(number)
        if self.scaling:
            vm = self.launch_vm(address)
            endpoints = dict(line.split("=") for line in self.cloud.endpoints(vm).splitlines()[1:])
            settings = merged({"Node": {"Platform": "aws", "Id": None}, "Endpoints": endpoints}, settings)
        self.nodes.append(KubernetesNode(self, vm.id if vm else name or f"node{number}", address, settings))
        self.nodes[-1].vm = vm
        return self.nodes[-1]

    def add_worker(self, **settings):
        return self.add(**merged({"Cluster": {"Role": "worker"}}, settings))

    def administrator(self, node):
        """(CA, identity). It is issued once, so every later request also shows that the CA is still the same."""
        if not self.credentials:
            authority = Pair(node.path("/etc/kubernetes/pki"), "ca")
            node.wait(lambda: authority.certificate.exists() and authority.key.exists(), "had the cluster's CA")
            own = Pair(self.directory, "administrator").make(
                "-CA", authority.certificate, "-CAkey", authority.key, "-subj", "/O=system:masters/CN=lab")
            self.credentials = authority.certificate.read_bytes(), own.certificate.read_bytes() + own.key.read_bytes()
        return self.credentials

    def kubectl(self, kubeconfig, *arguments):
        """The real client, from outside the nodes."""
        return subprocess.run([programs() / "kubectl", f"--kubeconfig={kubeconfig}", *arguments], text=True,
                              env={"HOME": str(self.directory)}, stdin=subprocess.DEVNULL, capture_output=True,
                              timeout=PATIENCE, check=False)

    def logs(self):
        pods = [f"--- {name} of {node.name}\n{node.pod_log(name)[-1000:]}"
                for node in self.nodes for name in self.static_pods if node.pod_log(name)]
        return "\n".join([*pods, super().logs()])


@contextlib.contextmanager
def kubernetes_group(directory, muster=AGENT):
    """Meanwhile the calling thread is on the nodes' bridge, from which there is no way out."""
    programs()
    if os.geteuid() != 0:
        raise unittest.SkipTest("the nodes' namespaces need root")
    with inside(None):
        bridge = Bridge()
        with Cloud(HUB_ADDRESS) as cloud, KubernetesGroup(directory, cloud, bridge, muster) as group:
            yield group
