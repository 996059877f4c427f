"""A Nomad cluster as its own deployment guide sets it up, with certificates from `nomad tls`."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import uuid
from pathlib import Path

from lab.engines import NOMAD_KEEPS_TO_ITSELF, NOMAD_ON_A_BUSY_MACHINE
from lab.engines.pki import Pair

GOSSIP_KEY = "cg8StVXbQJ0gPvMd9o7yrg=="


class Files(Pair):
    def __init__(self, directory, name):
        super().__init__(directory, name, directory / "nomad-agent-ca.pem")
        self.certificate, self.key = directory / f"{name}.pem", directory / f"{name}-key.pem"


class HandBuilt:
    def __init__(self, group, stack, servers, clients=0, acl=False, tls=False, gossip=False, verify=False):
        self.group, self.stack = group, stack
        self.acl, self.tls, self.gossip, self.verify = acl, tls, gossip, verify
        self.servers = [group.add() for _ in range(servers)]
        self.nodes = self.servers + [group.add_worker() for _ in range(clients)]
        self.pki = self.nodes[0].directory
        self.ca = Files(self.pki, "nomad-agent-ca")
        # The lab's own calls go by address, and muster's must not need to.
        addresses = "".join(f" -additional-ipaddress {node.address}" for node in self.servers if servers > 2)
        for words in ("ca create", f"cert create -server{addresses}", "cert create -client") if tls else ():
            subprocess.run([group.engine.binary, "tls", *words.split()], cwd=self.pki, check=True, capture_output=True)

        self.processes = {}
        self.token = str(uuid.uuid4()) if acl else None
        for node in self.nodes:
            self.start(node)
        if acl:
            self.nodes[0].wait(lambda: self.ask("/v1/acl/bootstrap", "PUT", {"BootstrapSecret": self.token})
                               or self.ask("/v1/acl/token/self"), "bootstrapped its ACLs")
        self.nodes[0].wait(lambda: [each["Status"] for each in self.call("/v1/nodes")] == ["ready"] * clients and
                           len(self.call("/v1/status/peers")) == servers, "formed")

    def role(self, node):
        return "voter" if node in self.servers else "worker"

    def settings(self, node):
        role = "server" if node in self.servers else "client"
        pair = Files(self.pki, f"global-{role}-nomad")
        own = {"enabled": True, "server_join": {"retry_join": [each.address for each in self.servers],
                                                "retry_interval": "1s"}}
        if role == "server":
            own |= {"bootstrap_expect": len(self.servers), "encrypt": GOSSIP_KEY if self.gossip else ""}
        tls = {"http": True, "rpc": True, "verify_server_hostname": True, "verify_https_client": self.verify,
               "ca_file": str(pair.ca), "cert_file": str(pair.certificate), "key_file": str(pair.key)}
        return {"name": f"infra-{node.name}", "datacenter": "shed", "data_dir": str(node.data), role: own,
                "bind_addr": node.address, "advertise": dict.fromkeys(["http", "rpc", "serf"], node.address),
                "acl": {"enabled": self.acl}, **({"tls": tls} if self.tls else {})}

    def start(self, node, *flags):
        directory = node.directory / "nomad.d"
        directory.mkdir(exist_ok=True)
        (directory / "lab.hcl").write_text(NOMAD_KEEPS_TO_ITSELF + NOMAD_ON_A_BUSY_MACHINE +
                                           'client { meta { rack = "r7" } }\n')
        (directory / "nomad.json").write_text(json.dumps(self.settings(node)))
        argv = [self.group.engine.binary, "agent", "-config", "nomad.d", *flags]
        if node.launcher:
            # Its tasks must outlive it, and muster's Nomad must find them, so both run in one namespace.
            holder = self.spawn([*self.group.engine.client_launcher, "sh", "-c", "sleep infinity & wait"], node)
            init = node.wait(lambda: children(holder.pid) and children(children(holder.pid)[0]), "had a namespace")[0]
            node.launcher = ["nsenter", f"--target={init}", "--user", "--pid", "--mount", "--preserve-credentials",
                             "env", f"--chdir={node.directory}"]
        self.processes[node] = self.spawn([*node.launcher, *argv], node)

    def spawn(self, argv, node):
        with (node.directory / "by-hand.log").open("ab") as log:
            process = subprocess.Popen(argv, cwd=node.directory, stdout=log, stderr=log, start_new_session=True,
                                       env={"PATH": os.environ["PATH"]})
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def stop(self, node):
        process = self.processes[node]
        os.kill(children(process.pid)[0] if node.launcher else process.pid, signal.SIGINT)
        process.wait()

    def ask(self, path, method="GET", body=None):
        """The answer in a list, or None."""
        with contextlib.closing(http.client.HTTPConnection("nomad")) as link, contextlib.suppress(OSError):
            link.sock = socket.create_connection((self.servers[0].address, 4646), timeout=20)
            if self.tls:
                link.sock = Files(self.pki, "global-client-nomad").context().wrap_socket(
                    link.sock, server_hostname="server.global.nomad")
            link.request(method, path, body and json.dumps(body), {"X-Nomad-Token": self.token or ""})
            reply = link.getresponse()
            return [json.loads(reply.read())] if reply.status == 200 else None

    def call(self, path, method="GET", body=None):
        return self.nodes[0].wait(lambda: self.ask(path, method, body), f"answered {path}")[0]

    def keep_dead_servers(self):
        path = "/v1/operator/autopilot/configuration"
        self.call(path, "PUT", {**self.call(path), "CleanupDeadServers": False})


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
