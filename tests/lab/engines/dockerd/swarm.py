"""What a swarm's managers share: its authority, its tokens and its nodes."""

import base64
import copy
import secrets
import string
import subprocess

NO_LEADER = ("rpc error: code = Unknown desc = The swarm does not have a leader. It's possible that too few "
             "managers are online. Make sure more than half of the managers are online.")
NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]


class Refusal(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status, self.message = status, message


def precondition(message):
    return Refusal(400, f"rpc error: code = FailedPrecondition desc = {message}")


def identifier(length=25):
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(length))


def openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


class Node:
    def __init__(self, availability):
        self.id = identifier()
        self.version = 1
        self.spec = {"Labels": {}, "Role": "worker", "Availability": availability or "active"}
        self.description = None
        self.state = "unknown"
        self.address = None
        self.raft_address = None
        self.daemon = None

    @property
    def reachable(self):
        return bool(self.raft_address and self.daemon and self.daemon.managing and not self.daemon.cut_off)

    def set_state(self, state):
        self.version += state != self.state
        self.state = state


class Swarm:
    def __init__(self, directory, request):
        self.id = identifier()
        self.request = request
        self.directory = directory / self.id
        self.directory.mkdir()
        self.authority = self.directory / "ca.crt"
        openssl("req", "-x509", *NEW_KEY, "-subj", "/CN=swarm-ca", "-keyout", self.directory / "ca.key",
                "-out", self.authority)
        self.digest = identifier(50)
        self.nodes = {}
        self.issued = []
        self.holders = {}  # by the text of the certificate
        self.removed = set()
        self.contents = {}  # stands for its services and secrets
        self.role_changes = []  # (node id, role, the id of the node whose dockerd was asked)
        self.most_promotions_at_once = 0
        self.token = self.unlock_key = ""
        self._leader = None
        self.spec = {"Name": "default", "Raft": {"SnapshotInterval": 10000, "LogEntriesForSlowFollowers": 500},
                     **request.get("Spec", {})}
        self.version, self.rotating, self.is_fork = 1, False, False
        self.rotate_token()
        if request.get("Spec", {}).get("EncryptionConfig", {}).get("AutoLockManagers"):
            self.rotate_unlock_key()

    def fork(self, contents):
        """What a copy of a manager's data knows: the same id, authority and nodes, none of which it has heard from."""
        fork = copy.copy(self)
        fork.contents, fork.holders, fork.removed, fork.is_fork = contents, {}, set(self.removed), True
        fork.nodes = {key: copy.copy(node) for key, node in self.nodes.items()}
        for node in fork.nodes.values():
            node.daemon = None
        return fork

    def rotate_token(self):
        self.token = f"SWMTKN-1-{self.digest}-{identifier()}"

    def update_spec(self, query, spec):
        """A change of the CA only begins: a test ends it."""
        if int(query["version"]) != self.version:
            raise Refusal(500, "rpc error: code = Unknown desc = update out of sequence")
        self.rotating |= spec.get("CAConfig") != self.spec.get("CAConfig")
        self.spec, self.version = spec, self.version + 1
        if query.get("rotateWorkerToken"):
            self.rotate_token()

    def rotate_unlock_key(self):
        self.unlock_key = "SWMKEY-1-" + base64.b64encode(secrets.token_bytes(32)).decode().rstrip("=")

    def check_token(self, token):
        if token.split("-")[2] != self.digest:
            raise Refusal(500, f"remote CA does not match fingerprint. Expected: {secrets.token_hex(32)}")
        self.require_leader()
        if token != self.token:
            raise Refusal(400, "rpc error: code = InvalidArgument desc = A valid join token is necessary to "
                               "join this cluster")

    def admit(self, availability=None):
        """A node exists from the moment that it asks for its certificate."""
        node = Node(availability)
        self.nodes[node.id] = node
        self.issued.append(node)
        self.certify(node)
        return node

    def certify(self, node):
        """A new key, and a certificate for the role that the node is to have."""
        subject = f"/O={self.id}/OU=swarm-{node.spec['Role']}/CN={node.id}"
        openssl("req", "-x509", *NEW_KEY, "-subj", subject,
                "-addext", "subjectAltName=DNS:swarm-manager", "-addext", "basicConstraints=CA:FALSE",
                "-CA", self.authority, "-CAkey", self.directory / "ca.key",
                "-keyout", self.directory / f"{node.id}.key", "-out", self.directory / f"{node.id}.crt")
        self.holders[(self.directory / f"{node.id}.crt").read_text()] = node

    def managers(self):
        return [node for node in self.nodes.values() if node.raft_address]

    def leader(self):
        reachable = [node for node in self.managers() if node.reachable]
        if len(reachable) * 2 <= len(self.managers()):
            return None
        if self._leader not in reachable:
            self._leader = reachable[0]
        return self._leader

    def require_leader(self, seen_from=None):
        if not self.leader() or (seen_from and not seen_from.reachable):
            raise Refusal(500, NO_LEADER)

    def find(self, node_id):
        if node_id not in self.nodes:
            raise Refusal(404, f"node {node_id} not found")
        return self.nodes[node_id]

    def describe(self, node):
        described = {"ID": node.id, "Version": {"Index": node.version}, "Spec": node.spec,
                     "Description": node.description or {"Engine": {}}, "Status": {"State": node.state}}
        if node.address:
            described["Status"]["Addr"] = node.address
        if node.raft_address:
            described["ManagerStatus"] = {"Addr": node.raft_address,
                                          "Reachability": "reachable" if node.reachable else "unreachable"}
            if node is self.leader():
                described["ManagerStatus"]["Leader"] = True
        return described

    def update(self, node, version, spec, asker):
        if node.spec["Role"] == "manager" and spec["Role"] == "worker":
            self._check_demotion(node)
        if version != node.version:
            raise Refusal(500, "rpc error: code = Unknown desc = update out of sequence")
        if spec["Role"] != node.spec["Role"]:
            self.role_changes.append((node.id, spec["Role"], asker))
        node.spec = {"Labels": {}, **spec}
        node.version += 1
        promotions = [n for n in self.nodes.values() if n.spec["Role"] == "manager" and not n.raft_address]
        self.most_promotions_at_once = max(self.most_promotions_at_once, len(promotions))

    def _check_demotion(self, node):
        if sum(each.spec["Role"] == "manager" for each in self.nodes.values()) == 1:
            raise precondition("attempting to demote the last manager of the swarm")
        if not node.raft_address:
            raise Refusal(404, "rpc error: code = NotFound desc = can't find manager in raft memberlist")
        others = [each for each in self.managers() if each is not node]
        if sum(each.reachable for each in others) * 2 <= len(others):
            raise precondition("can't remove member from the raft: this would result in a loss of quorum")

    def delete(self, node, force):
        if node.raft_address and node.spec["Role"] == "manager":
            raise precondition(f"node {node.id} is a cluster manager and is a member of the raft cluster. "
                               "It must be demoted to worker before removal")
        if node.state == "ready" and not force:
            raise precondition(f"node {node.id} is not down and can't be removed")
        del self.nodes[node.id]
        self.removed.add(node.id)

    def heartbeat(self, node_id):
        """The grpc-message for one that names no session."""
        if node_id in self.removed and self.leader():
            return f"Permission denied: node {node_id} was removed from swarm"
        if not self.leader():
            return NO_LEADER
        registered = node_id in self.nodes and self.nodes[node_id].state == "ready"
        return "session invalid" if registered else "node not registered"

    def settle(self):
        """The leader's background work."""
        for node in list(self.nodes.values()) if self.leader() else []:
            if node.description and not (node.daemon and node.daemon.connected):
                node.set_state("down")
            if node.raft_address and node.spec["Role"] == "worker":
                node.raft_address = None
                node.version += 1
