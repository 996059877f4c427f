"""etcd as its own manual sets it up: a static list of members, and certificates from openssl."""

import json
import subprocess

from lab.engines.pki import Authority


class HandBuilt:
    def __init__(self, group, stack, count, tls):
        self.group, self.stack, self.tls = group, stack, tls
        self.scheme = "https" if tls else "http"
        self.nodes = [group.add() for _ in range(count)]
        self.ca = Authority(group.directory / "pki") if tls else None
        self.pairs = {node: self.issue(node) for node in self.nodes if tls}
        self.processes = {node: self.start(node) for node in self.nodes}
        self.nodes[0].wait(lambda: self.etcdctl("put", "kept", "yes", check=False), "took a write")

    def issue(self, node):
        return self.ca.issue(node.name, [node.address, "127.0.0.1"])

    def url(self, node, port):
        return f"{self.scheme}://{node.address}:{port}"

    def start(self, node):
        """The long election time-out keeps a busy machine from causing an election of its own."""
        flags = {"name": f"infra-{node.name}", "data-dir": node.data, "election-timeout": 5000,
                 "listen-peer-urls": self.url(node, 2380), "initial-advertise-peer-urls": self.url(node, 2380),
                 "listen-client-urls": self.url(node, 2379), "advertise-client-urls": self.url(node, 2379),
                 "initial-cluster": ",".join(f"infra-{each.name}={self.url(each, 2380)}" for each in self.nodes)}
        for side in ("", "peer-") if self.tls else ():
            flags |= {f"{side}cert-file": self.pairs[node].certificate, f"{side}key-file": self.pairs[node].key,
                      f"{side}trusted-ca-file": self.ca.certificate, f"{side}client-cert-auth": "true"}
        with (node.directory / "by-hand.log").open("ab") as log:
            process = subprocess.Popen([self.group.etcd, *(f"--{name}={value}" for name, value in flags.items())],
                                       stdout=log, stderr=log)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def etcdctl(self, *arguments, check=True):
        pair = self.pairs.get(self.nodes[0])
        tls = [f"--cacert={pair.ca}", f"--cert={pair.certificate}", f"--key={pair.key}"] if pair else []
        endpoints = ",".join(self.url(node, 2379) for node in self.nodes)
        return subprocess.run([self.group.etcdctl, f"--endpoints={endpoints}", "--command-timeout=20s",
                               "--dial-timeout=20s", *tls, *arguments],
                              text=True, capture_output=True, check=check).stdout

    def raft_state(self):
        rows = [row["Status"] for row in json.loads(self.etcdctl("endpoint", "status", "-w", "json"))]
        return [(row["header"]["member_id"], row["header"]["revision"], row["leader"], row["raftTerm"]) for row in rows]
