"""What the engine-neutral scenarios need of an engine. Every answer is by the engine's own word."""

import base64
import collections
import contextlib
import http.client
import itertools
import json
import os
import shutil
import ssl
import subprocess
import unittest
from pathlib import Path

from lab.engines.dockerd import Daemon, Site
from lab.engines.dockerd.service import Service
from lab.engines.dockerd.swarm import Refusal

Member = collections.namedtuple("Member", "name address votes")


def request(node, port, method, path, body=None, headers=None, timeout=20):
    """(status, body) from the node's engine, asked with the node's certificate; the status is 0 for no answer."""
    files = node.data / "muster"
    try:
        if (files / "ca.crt").exists():
            context = ssl.create_default_context(cafile=files / "ca.crt")
            context.load_cert_chain(files / "member.crt", files / "member.key")
            link = http.client.HTTPSConnection(node.address, port, timeout=timeout, context=context)
        else:
            link = http.client.HTTPConnection(node.address, port, timeout=timeout)
        with contextlib.closing(link):
            link.request(method, path, body and json.dumps(body), headers or {})
            reply = link.getresponse()
            return reply.status, reply.read()
    except (OSError, http.client.HTTPException) as error:
        return 0, str(error).encode()


class Engine:
    """The defaults suit an engine that `muster run` launches itself."""
    secrets_prefix = "/secrets/voters/"
    lacks_quorum = "has no quorum"
    kept_by_found = ["muster/ca.crt"]

    def node_settings(self, node):
        return {self.section: {"DataDirectory": node.data}}

    def service(self, node):
        """What must run beside the node's agent, or None."""

    def close(self):
        pass


class Etcd(Engine):
    type = "etcd"
    section = "Etcd"
    log_files = "member/wal/*.wal"
    key_file = "muster/member.key"
    needs_quorum = "replacing its member needs quorum"
    join_requests = ["/member/add", "/member/promote"]
    start_files = ["/secrets.json", "/member.key", "/muster-etcd.service.json"]
    unknown_setting = "flag provided but not defined: -"

    # Without these, etcd admits a member only after 5 s of steady connections, and elects in a second or two.
    eager = {"Etcd": {"Option": "strict-reconfig-check=false"}}
    brisk = {"Etcd": {"Option": ["heartbeat-interval=50", "election-timeout=500"]}}

    def __init__(self, directory, binary=None):
        self.binary = binary or shutil.which("etcd")
        if not self.binary:
            raise RuntimeError("etcd is not installed; scripts/test installs it")
        self.settings = {"Etcd": {"Binary": self.binary}}

    def with_unknown_setting(self, name):
        return {"Etcd": {"Option": f"{name}=1"}}

    def members(self, node):
        return {key: Member(member.get("name"), member["peerURLs"][0].split("/")[2].rpartition(":")[0],
                            not member.get("isLearner")) for key, member in node.etcd_members().items()}

    settled_members = members

    def is_voter(self, member, node):
        return member == (node.name, node.address, True)

    def remove(self, node, member_id):
        return "removed" in node.etcdctl("member", "remove", member_id, check=False)

    def write(self, node, key, value):
        node.etcdctl("put", key, value)

    def try_write(self, node, key):
        return request(node, 2379, "POST", "/v3/kv/put", {"key": base64.b64encode(key.encode()).decode()},
                       timeout=5)[0] == 200

    def read(self, node, key):
        return node.etcdctl("get", key, "--print-value-only").strip()

    def keys(self, node, prefix):
        return set(node.etcdctl("get", "--prefix", prefix, "--keys-only").split())


# Left to itself, Nomad asks for updates, Consul, Vault, Docker and every cloud's metadata service.
NOMAD_KEEPS_TO_ITSELF = """\
disable_update_check = true
consul {
  address        = "unix:///nonexistent/consul"
  auto_advertise = false
}
client {
  network_interface = "lo"
  cpu_total_compute = 4000
  options = {
    "fingerprint.allowlist" = "arch,cpu,host,memory,network,nomad,signal,storage"
    "driver.allowlist"      = "raw_exec"
  }
}
plugin "raw_exec" {
  config { enabled = true }
}
"""

NOMAD_ON_A_BUSY_MACHINE = """\
server {
  raft_multiplier = 2
  heartbeat_grace = "30s"
}
autopilot {
  last_contact_threshold    = "5s"
  server_stabilization_time = "1ms"
}
"""


class Nomad(Engine):
    type = "nomad"
    section = "Nomad"
    log_files = "server/raft/raft.db"
    key_file, needs_quorum = Etcd.key_file, Etcd.needs_quorum
    join_requests = []
    start_files = ["/secrets.json", "/member.key", "/node-id", "/data/server", "/nomad.json",
                   "/muster-nomad.service.json"]
    unknown_setting = "unexpected keys "
    eager = brisk = {}

    # As root a client would make cgroups and mounts, and its tasks would outlive a power cut.
    client_launcher = ["unshare", "--user", "--map-user=1000", "--map-group=1000", "--pid", "--fork", "--kill-child",
                       "--mount-proc"]

    def __init__(self, directory, binary=None):
        self.binary = binary or os.environ.get("NOMAD_BINARY")
        if not self.binary:
            raise unittest.SkipTest("NOMAD_BINARY is not set; scripts/test sets it")
        self.directories = (Path(directory, f"nomad{number or ''}.d") for number in itertools.count())
        self.settings = {"Nomad": {"Binary": self.binary, **self.with_own("")["Nomad"]}}

    def with_own(self, text, name="own.hcl"):
        directory = next(self.directories)
        directory.mkdir(parents=True)
        (directory / "lab.hcl").write_text(NOMAD_KEEPS_TO_ITSELF + NOMAD_ON_A_BUSY_MACHINE)
        if text:
            (directory / name).write_text(text)
        return {"Nomad": {"ConfigDirectory": directory}}

    def with_unknown_setting(self, name):
        return self.with_own(f"{name} = 1\n")

    def token(self, server):
        """The management token, if there is one."""
        secrets = server.data / "muster/secrets.json"
        return json.loads(secrets.read_text()).get("acl_token") if secrets.exists() else None

    def ask(self, node, method, path, body=None, timeout=20):
        token = self.token(node)
        return request(node, 4646, method, path, body, {"X-Nomad-Token": token} if token else {}, timeout)

    def call(self, node, path, method="GET", body=None):
        """Tries again through an election, so the request must be safe to repeat."""
        def attempt():
            status, text = self.ask(node, method, path, body)
            # A restarted server knows the token only once it has a leader.
            assert status in (0, 200, 403, 500), (path, status, text)
            return status == 200 and [json.loads(text or "null")]

        return node.wait(attempt, f"answered {path}")[0]

    def cli(self, node, *arguments, environment=None):
        """The real client, with the settings that muster leaves for it."""
        lines = (node.runtime / "nomad.env").read_text().splitlines()
        settings = dict(line.replace("\\", "").split("=", 1) for line in lines)
        return subprocess.run([self.binary, *arguments], env={**settings, **(environment or {})}, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False).stdout

    def members(self, node):
        """Raft has no names: those in this reply come from gossip, which forgets a dead server at a restart."""
        return {each["ID"]: Member(None, each["Address"].rpartition(":")[0], each["Voter"])
                for each in self.call(node, "/v1/operator/raft/configuration")["Servers"]}

    def settled_members(self, node):
        """A new leader can take a removed server back for a moment, but never with a vote."""
        def settled():
            members = self.members(node)
            return all(member.votes for member in members.values()) and members

        return node.wait(settled, "listed only voters")

    def is_voter(self, member, node):
        return member.votes and member.address == node.address

    def remove(self, node, member_id):
        return self.ask(node, "DELETE", f"/v1/operator/raft/peer?id={member_id}")[0] == 200

    def write(self, node, key, value):
        self.call(node, f"/v1/var/{key}", "PUT", {"Items": {"value": value}})

    def try_write(self, node, key):
        return self.ask(node, "PUT", f"/v1/var/{key}", {"Items": {"value": ""}}, timeout=5)[0] == 200

    def read(self, node, key):
        return self.call(node, f"/v1/var/{key}")["Items"]["value"]

    def keys(self, node, prefix):
        return {each["Path"] for each in self.call(node, f"/v1/vars?prefix={prefix}")}


class Swarm(Engine):
    """On the stand-in dockerd, which is the node's `docker`."""
    type = "swarm"
    section = "Swarm"
    log_files = "swarm/raft/wal-v3-encrypted/*.wal"
    key_file = "swarm/certificates/swarm-node.key"
    needs_quorum = "the swarm has no leader"
    join_requests = ["/swarm/join"]
    start_files = ["/daemon.json"]
    secrets_prefix = "/secrets/workers/"
    lacks_quorum = "has not yet registered with the swarm's leader"
    kept_by_found = []
    client_launcher = []
    settings = eager = brisk = {}

    def __init__(self, directory, binary=None):
        self.site = Site()

    def node_settings(self, node):
        return {"Swarm": {"DataDirectory": node.data, "Socket": node.docker.socket,
                          "ConfigFile": node.docker.config_file}}

    def service(self, node):
        node.docker = Daemon(self.site, node.name, node.address, node.data)
        return Service(node, node.docker)

    def close(self):
        self.site.close()

    def ask(self, node, method, path, query=None, body=None):
        """The answer in a list, or None for a refusal."""
        with contextlib.suppress(Refusal):
            return [node.docker.serve(method, path, query or {}, body)]

    def call(self, node, path):
        return node.wait(lambda: self.ask(node, "GET", path), f"answered {path}")[0]

    def voters(self, node):
        """The managers, and the nodes that are to be promoted or have been demoted."""
        def labels(each):
            return each["Description"]["Engine"].get("Labels", {})

        return {each["ID"]: Member(labels(each).get("muster.node"), each["Status"].get("Addr"), "ManagerStatus" in each)
                for each in self.call(node, "/nodes") if labels(each).get("muster.role") != "worker"}

    def members(self, node):
        return {key: member for key, member in self.voters(node).items() if member.votes}

    def settled_members(self, node):
        """A manager is demoted a moment before it is deleted."""
        node.wait(lambda: all(member.votes for member in self.voters(node).values()), "listed only managers")
        return self.members(node)

    def is_voter(self, member, node):
        return member == (node.name, node.address, True)

    def remove(self, node, member_id):
        found = self.call(node, f"/nodes/{member_id}")
        if "ManagerStatus" not in found:
            return self.ask(node, "DELETE", f"/nodes/{member_id}", {"force": "1"})
        self.ask(node, "POST", f"/nodes/{member_id}/update", {"version": found["Version"]["Index"]},
                 {**found["Spec"], "Role": "worker"})
        return False

    def contents(self, node):
        self.call(node, "/swarm")
        return node.docker.swarm.contents

    def write(self, node, key, value):
        contents = self.contents(node)
        with self.site.lock:
            contents[key] = value
            for daemon in self.site.daemons:
                daemon.write_log()

    def try_write(self, node, key):
        with node.docker.site.lock:
            if taken := self.ask(node, "GET", "/swarm"):
                node.docker.swarm.contents[key] = ""
        return bool(taken)

    def read(self, node, key):
        return self.contents(node).get(key, "")

    def keys(self, node, prefix):
        return {key for key in self.contents(node) if key.startswith(prefix)}


ENGINES = {"etcd": Etcd, "nomad": Nomad, "swarm": Swarm}
