"""etcd's own floor: a script that changes the membership as fast as etcd allows, without TLS or safeguards."""

import contextlib
import http.client
import json
import secrets
import subprocess
import tempfile

from lab.wait import until


def call(address, path, body=None):
    """The reply, or None while etcd refuses."""
    with contextlib.closing(http.client.HTTPConnection(address, 2379, timeout=30)) as connection:
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(body or {}))
            response = connection.getresponse()
            return json.load(response) if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None


def insist(address, path, body=None):
    return until(lambda: call(address, path, body), f"{path} at {address}", 180, longest_pause=0.02)


def peer_url(address):
    return f"http://{address}:2380"


class ScriptedEtcd(contextlib.ExitStack):
    def __init__(self, binary):
        super().__init__()
        self.binary = binary
        self.directory = self.enter_context(tempfile.TemporaryDirectory())
        subnet = f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}"
        self.unused = (f"{subnet}.{number}" for number in range(1, 255))
        self.members = {}

    def _start(self, address, addresses, state):
        client = f"http://{address}:2379"
        self.members[address] = self.enter_context(subprocess.Popen(
            [self.binary, f"--name={address}", f"--data-dir={self.directory}/{address}",
             "--initial-cluster=" + ",".join(f"{each}={peer_url(each)}" for each in addresses),
             f"--initial-cluster-state={state}", f"--listen-peer-urls={peer_url(address)}",
             f"--initial-advertise-peer-urls={peer_url(address)}", f"--listen-client-urls={client}",
             f"--advertise-client-urls={client}"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        self.callback(self.members[address].kill)

    def found(self, size):
        """Members that know each other beforehand."""
        addresses = [next(self.unused) for _ in range(size)]
        for address in addresses:
            self._start(address, addresses, "new")
        for address in addresses:
            insist(address, "kv/range", {"key": "AA=="})

    def add(self):
        first, address = next(iter(self.members)), next(self.unused)
        added = insist(first, "cluster/member/add", {"peerURLs": [peer_url(address)], "isLearner": True})
        self._start(address, [*self.members, address], "existing")
        insist(address, "maintenance/status")
        insist(first, "cluster/member/promote", {"ID": added["member"]["ID"]})
        insist(address, "kv/range", {"key": "AA=="})

    def kill_a_follower(self):
        """Returns its member id."""
        for address in self.members:
            status = insist(address, "maintenance/status")
            if status["leader"] != status["header"]["member_id"]:
                self.members.pop(address).kill()
                return status["header"]["member_id"]

    def remove(self, member_id):
        insist(next(iter(self.members)), "cluster/member/remove", {"ID": member_id})
