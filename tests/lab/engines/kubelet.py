"""Usage: python3 kubelet.py PROGRAMS VERSION [KUBELET-OPTION...]

A stand-in for the kubelet. It runs the static pods' commands as plain processes, from the directory PROGRAMS, and
does towards the API server what the real one does. Other pods are only reported as running."""

import argparse
import base64
import contextlib
import datetime
import hashlib
import http.client
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from urllib.parse import urlsplit

import yaml

CURRENT = Path("/var/lib/kubelet/pki/kubelet-client-current.pem")
CONTAINERS = Path("/run/containers")
POD_LOGS = Path("/var/lib/pod-logs")
NETWORK_PLUGINS = Path("/etc/cni/net.d")
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
MIRROR = "kubernetes.io/config.mirror"
RENEW_EVERY = 10
STOP_GRACE = 2
PORTS = {"kube-apiserver": 6443, "kube-controller-manager": 10257, "kube-scheduler": 10259}
RESTART_PAUSE = 2

# The controller manager would make its default directory on the host.
EXTRA_OPTIONS = {"kube-controller-manager": ["--flex-volume-plugin-dir=/run/flex-volumes"]}


def log(text):
    print(f"kubelet: {text}", file=sys.stderr, flush=True)


def now(form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.datetime.now(datetime.timezone.utc).strftime(form)


def openssl(*arguments, stdin=None, check=True):
    return subprocess.run(["openssl", *arguments], input=stdin, capture_output=True, check=check)


def is_valid(certificate):
    return bool(certificate) and openssl("x509", "-checkend", "0", stdin=certificate, check=False).returncode == 0


def replace(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(content)
    os.rename(draft.name, path)


class Refused(Exception):
    pass


class Client:
    """Keeps one connection to an API server. `identity` is a certificate and its key, in PEM."""

    def __init__(self, server, authority, identity=None, token=None):
        context = ssl.create_default_context(cadata=authority.decode())
        if identity:
            with tempfile.NamedTemporaryFile() as file:
                file.write(identity)
                file.flush()
                context.load_cert_chain(file.name)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.link = http.client.HTTPSConnection(urlsplit(server).netloc, timeout=30, context=context)

    def call(self, method, path, body=None, tolerate=()):
        """The reply, or None for a tolerated status. Raises Refused for any other failure."""
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        try:
            self.link.request(method, path, body and json.dumps(body), {**self.headers, "Content-Type": kind})
            reply = self.link.getresponse()
            text = reply.read().decode()
        except (OSError, http.client.HTTPException) as error:
            self.link.close()
            raise Refused(f"{method} {path}: {error!r}") from None
        if reply.status in tolerate:
            return None
        if reply.status >= 300:
            raise Refused(f"{method} {path}: {reply.status} {text[:400]}")
        return json.loads(text) if text.startswith("{") else text


class Kubeconfig:
    def __init__(self, path):
        document = yaml.safe_load(Path(path).read_text())

        def named(kind, name):
            return next(each[kind] for each in document[f"{kind}s"] if each["name"] == name)

        def content(section, key):
            if f"{key}-data" in section:
                return base64.b64decode(section[f"{key}-data"])
            return Path(section[key]).read_bytes() if key in section else b""

        context = named("context", document["current-context"])
        self.cluster, user = named("cluster", context["cluster"]), named("user", context["user"])
        self.authority = content(self.cluster, "certificate-authority")
        self.identity = content(user, "client-certificate") + content(user, "client-key")
        self.token = user.get("token")

    def client(self, identity=None):
        return Client(self.cluster["server"], self.authority, identity or self.identity,
                      None if identity else self.token)


def load_credentials(options):
    """As the real one: without a usable kubeconfig it writes one at once, for a certificate that is yet to come."""
    with contextlib.suppress(OSError):
        if is_valid((own := Kubeconfig(options.kubeconfig)).identity):
            return own
    bootstrap = Kubeconfig(options.bootstrap_kubeconfig)
    replace(Path(options.kubeconfig), yaml.safe_dump({
        "apiVersion": "v1", "kind": "Config", "current-context": "default-context",
        "clusters": [{"name": "default-cluster", "cluster": bootstrap.cluster}],
        "users": [{"name": "default-auth", "user": {"client-certificate": str(CURRENT), "client-key": str(CURRENT)}}],
        "contexts": [{"name": "default-context", "context": {"cluster": "default-cluster", "user": "default-auth"}}],
    }).encode())
    return bootstrap


class StaticPods:
    """Its processes are recorded under /run, so the next kubelet finds them."""

    def __init__(self, directory, programs, version):
        self.directory, self.programs, self.version = Path(directory), Path(programs), version
        self.parsed, self.children, self.started = {}, [], {}
        self.running = {}  # {hash: manifest}
        CONTAINERS.mkdir(exist_ok=True)
        POD_LOGS.mkdir(exist_ok=True)

    def manifests(self):
        found = {}
        for path in self.directory.glob("[!.]*"):
            with contextlib.suppress(OSError, yaml.YAMLError):
                if (text := path.read_bytes()) not in self.parsed:
                    self.parsed[text] = yaml.safe_load(text)
                if pod := self.parsed[text]:
                    found[hashlib.sha256(json.dumps(pod, sort_keys=True).encode()).hexdigest()[:32]] = pod
        return found

    def lives(self, pid):
        self.children = [child for child in self.children if child.poll() is None]
        if any(child.pid == pid for child in self.children):
            return True
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/cmdline").read_text().startswith(str(self.programs))

    def stop(self, pid):
        deadline = time.monotonic() + STOP_GRACE
        with contextlib.suppress(ProcessLookupError):
            if self.lives(pid):
                os.kill(pid, signal.SIGTERM)
            while self.lives(pid):
                if time.monotonic() > deadline:
                    os.kill(pid, signal.SIGKILL)
                time.sleep(0.05)

    def start(self, digest, pod):
        container, = pod["spec"]["containers"]
        name, *options = container["command"] + container.get("args", [])
        if not container["image"].endswith(f":{self.version}"):
            return log(f"the image {container['image']} is not on this node")
        mounts = [mount["mountPath"] for mount in container.get("volumeMounts", [])]
        for path in (option.partition("=")[2] for option in options):
            if path.startswith("/") and not any(Path(path).resolve().is_relative_to(each) for each in mounts):
                return log(f"{name} would not see {path} in its container")
        with (POD_LOGS / name).open("ab") as output:
            self.children.append(subprocess.Popen(
                [self.programs / name, *options, *EXTRA_OPTIONS.get(name, [])], env={"GOGC": "300"}, cwd="/",
                stdin=subprocess.DEVNULL, stdout=output, stderr=output))
        (CONTAINERS / f"{name}.{digest}.{self.children[-1].pid}").touch()
        log(f"started {name}")

    def sync(self):
        wanted, alive = self.manifests(), set()
        for record in list(CONTAINERS.iterdir()):
            name, digest, pid = record.name.split(".")
            if digest in wanted and self.lives(int(pid)):
                alive.add(digest)
            else:
                self.stop(int(pid))
                record.unlink()
                log(f"{name} has ended")
        for digest, pod in wanted.items():
            is_due = time.monotonic() > self.started.get(digest, -RESTART_PAUSE) + RESTART_PAUSE
            if digest not in alive and is_due and (self.programs / pod["spec"]["containers"][0]["command"][0]).exists():
                self.started[digest] = time.monotonic()
                self.start(digest, pod)
        self.running = wanted


class Kubelet:
    def __init__(self, options, credentials, static_pods):
        self.options, self.credentials, self.static_pods = options, credentials, static_pods
        self.name = options.hostname_override or os.uname().nodename
        self.path = f"/api/v1/nodes/{self.name}"
        self.is_registered, self.renewed = False, -RENEW_EVERY
        self.request = None

        # The certificate that it once obtained outranks the one in its kubeconfig.
        self.is_certified = CURRENT.exists() and is_valid(CURRENT.read_bytes())
        self.api = credentials.client(CURRENT.read_bytes() if self.is_certified else None)

    def obtain_certificate(self):
        if not self.request:
            key = openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout").stdout
            text = openssl("req", "-new", "-config", "/dev/null", "-key", "/dev/stdin", "-subj",
                           f"/O=system:nodes/CN=system:node:{self.name}", stdin=key).stdout
            self.request = key, self.api.call("POST", REQUESTS, {"metadata": {"generateName": "csr-"}, "spec": {
                "request": base64.b64encode(text).decode(), "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
                "usages": ["digital signature", "client auth"]}})["metadata"]["name"]
        key, name = self.request
        if not (found := self.api.call("GET", f"{REQUESTS}/{name}", tolerate=[404])):
            self.request = None
        elif certificate := found["status"].get("certificate"):
            dated = CURRENT.with_name(f"kubelet-client-{now('%Y-%m-%d-%H-%M-%S')}.pem")
            replace(dated, base64.b64decode(certificate) + key)
            CURRENT.unlink(missing_ok=True)
            CURRENT.symlink_to(dated)
            self.api, self.is_certified = self.credentials.client(dated.read_bytes()), True
            log("obtained a certificate")

    def register(self):
        """A Node that exists keeps its labels and taints."""
        def items(text):
            return [item for item in text.split(",") if item]

        labels = {"kubernetes.io/hostname": self.name, "kubernetes.io/os": "linux",
                  **dict(item.split("=") for item in items(self.options.node_labels))}
        taints = [dict(zip(["key", "value"], pair.split("=")), effect=effect)
                  for pair, effect in (item.split(":") for item in items(self.options.register_with_taints))]
        self.api.call("POST", "/api/v1/nodes", {"metadata": {"name": self.name, "labels": labels},
                                                "spec": {"taints": taints}, "status": self.status()}, tolerate=[409])
        self.api.call("PATCH", f"{self.path}/status", {"status": self.status()})
        self.is_registered = True
        log(f"registered {self.name}")

    def status(self):
        room = {"cpu": "2", "memory": "2Gi", "pods": "110"}
        ready = ("True", "KubeletReady") if has_network() else ("False", "KubeletNotReady")
        return {"capacity": room, "allocatable": room,
                "addresses": [{"type": "InternalIP", "address": self.options.node_ip},
                              {"type": "Hostname", "address": self.name}],
                "nodeInfo": {"kubeletVersion": self.static_pods.version, "operatingSystem": "linux",
                             "machineID": Path("/etc/machine-id").read_text().strip()},
                "conditions": [{"type": "Ready", "status": ready[0], "reason": ready[1], "lastHeartbeatTime": now(),
                                "lastTransitionTime": now()}]}

    def renew_lease(self, owners):
        lease = {"metadata": {"name": self.name, "ownerReferences": owners},
                 "spec": {"holderIdentity": self.name, "leaseDurationSeconds": 40,
                          "renewTime": now("%Y-%m-%dT%H:%M:%S.%fZ")}}
        if not self.api.call("PATCH", f"{LEASES}/{self.name}", lease, tolerate=[404]):
            self.api.call("POST", LEASES, lease)
        self.renewed = time.monotonic()

    def is_up(self, pod):
        """A static pod whose program is here must listen on its port."""
        name = pod["spec"]["containers"][0]["name"]
        if name in PORTS and (self.static_pods.programs / name).exists():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", PORTS[name])) == 0
        return has_network() or pod["spec"].get("hostNetwork")

    def sync_pods(self, owners):
        missing = dict(self.static_pods.running)
        for pod in self.api.call("GET", f"/api/v1/pods?fieldSelector=spec.nodeName={self.name}")["items"]:
            metadata = pod["metadata"]
            path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
            digest = metadata.get("annotations", {}).get(MIRROR)
            if "deletionTimestamp" in metadata or digest and not missing.pop(digest, None):
                self.api.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}},
                              tolerate=[404, 409])
            elif readiness(pod) != "True" and self.is_up(pod):
                containers = [{"name": each["name"], "image": each["image"], "ready": True, "state": {"running": {}}}
                              for each in pod["spec"]["containers"]]
                self.api.call("PATCH", f"{path}/status", {"status": {
                    "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}],
                    "containerStatuses": containers}}, tolerate=[404])
        for digest, pod in missing.items():
            metadata = pod["metadata"]
            annotations = {**metadata.get("annotations", {}), MIRROR: digest, "kubernetes.io/config.hash": digest,
                           "kubernetes.io/config.source": "file"}
            self.api.call("POST", f"/api/v1/namespaces/{metadata['namespace']}/pods", {
                "metadata": {**metadata, "name": f"{metadata['name']}-{self.name}", "annotations": annotations,
                             "ownerReferences": [{**owners[0], "controller": True}]},
                "spec": {**pod["spec"], "nodeName": self.name}}, tolerate=[409])

    def sync(self):
        if not self.is_certified:
            self.obtain_certificate()
        if not self.is_certified and not self.credentials.identity:
            return
        if not self.is_registered:
            self.register()
        node = self.api.call("GET", self.path, tolerate=[404])
        owners = [{"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": node["metadata"]["uid"]}] \
            if node else []
        if time.monotonic() > self.renewed + RENEW_EVERY:
            self.renew_lease(owners)
        if node:
            if readiness(node) != str(has_network()):
                self.api.call("PATCH", f"{self.path}/status", {"status": self.status()})
            self.sync_pods(owners)


def has_network():
    return any(NETWORK_PLUGINS.glob("*"))


def readiness(item):
    """Of a Node or a pod: "True", "False", "Unknown" or None."""
    return next((each["status"] for each in item["status"].get("conditions", []) if each["type"] == "Ready"), None)


def repeat(action, pause):
    complaint = None
    while True:
        try:
            action()
        except Refused as error:
            if str(error) != complaint:
                log(complaint := str(error))
        except Exception:
            traceback.print_exc()
            os._exit(1)
        time.sleep(pause)


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("programs")
    parser.add_argument("release")
    parser.add_argument("--version", action="store_true")
    for name in ("config", "kubeconfig", "bootstrap-kubeconfig", "hostname-override", "node-ip", "node-labels",
                 "register-with-taints"):
        parser.add_argument(f"--{name}", default="")
    options, _ = parser.parse_known_args()
    if options.version:
        return print(f"Kubernetes {options.release}")

    try:
        config = yaml.safe_load(Path(options.config).read_text())
        credentials = load_credentials(options)
    except OSError as error:
        sys.exit(f"kubelet: {error}")
    static_pods = StaticPods(config["staticPodPath"], options.programs, options.release)
    static_pods.sync()
    threading.Thread(target=repeat, args=(Kubelet(options, credentials, static_pods).sync, 1), daemon=True).start()

    # A process that has been started must get its record, so the end comes between two rounds.
    ending = []
    signal.signal(signal.SIGTERM, lambda *_: ending.append(True))
    repeat(lambda: os._exit(0) if ending else static_pods.sync(), 0.2)


if __name__ == "__main__":
    main()
