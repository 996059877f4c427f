"""One stand-in dockerd, and the site that several share."""

import json
import re
import shutil
import tempfile
import threading
import time
from pathlib import Path

from lab.engines.dockerd import wal, wire
from lab.engines.dockerd.swarm import Refusal, Swarm

TICK = 0.05
PORT = 2377
UNREACHABLE = ('rpc error: code = Unavailable desc = connection error: desc = "transport: Error while '
               'dialing dial tcp {}: connect: connection refused"')


class Site:
    """Daemons that can reach each other, and every swarm that they have founded."""

    def __init__(self):
        # Not the test's directory: a socket's path is short.
        self.directory = Path(tempfile.mkdtemp(prefix="dockerd"))
        self.lock = threading.Condition()
        self.daemons, self.swarms = [], []
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closed.set()
        self._thread.join()
        for daemon in self.daemons:
            daemon.stop()
        shutil.rmtree(self.directory)

    def _run(self):
        while not self._closed.wait(TICK):
            with self.lock:
                for each in [*self.daemons, *self.swarms]:
                    each.settle()
                self.lock.notify_all()

    def manager_at(self, endpoint):
        return next((d for d in self.daemons if d.managing and f"{d.address}:{PORT}" == endpoint), None)


class Daemon:
    """Unlike the real one, it reads its labels from `config_file` without waiting for SIGHUP."""

    def __init__(self, site, name, address, root):
        self.site, self.name, self.address, self.root = site, name, address, Path(root)
        home = Path(tempfile.mkdtemp(dir=site.directory))
        self.socket, self.config_file = home / "docker.sock", home / "daemon.json"
        self.calls = []  # (method, path without the version, body)

        self.versions = range(12, 42)
        self.flag_labels = []
        self.join_timeout = 20
        self.promotion_time = 0.3
        self.cut_off = False  # nothing passes between it and the managers
        self.stalled = False  # it gets its certificate, and no further
        self.deaf = False  # it registers, and never hears the answer

        self._api = self._port = self.tls = None
        self._reset()
        site.daemons.append(self)

    def _reset(self):
        self._stop_managing()
        self.state, self.error, self._known = "inactive", "", []
        self.swarm = self.node = self._join = self._joined_through = self._promoted_at = self._refusal = None
        self._log = None

    @property
    def directory(self):
        return self.root / "swarm"

    @property
    def managing(self):
        return self._port is not None

    @property
    def connected(self):
        return (self.state == "active" or self.state == "pending" and self.deaf) and self._finds_manager()

    def _finds_manager(self):
        """It looks for the managers only where it last knew them."""
        known = (self.site.manager_at(each["addr"]) for each in self._known)
        return not self.cut_off and (self.managing or any(each and each.swarm is self.swarm for each in known))

    def _learn_managers(self, swarm):
        known = [{"node_id": each.id, "addr": f"{each.daemon.address}:{PORT}"}
                 for each in swarm.managers() if each.daemon]
        if known != self._known:
            self._known = known
            (self.directory / "new").write_text(json.dumps(known))
            (self.directory / "new").rename(self.directory / "state.json")

    def calls_to(self, path):
        return [body for _, each, body in self.calls if each == path]

    def start(self):
        with self.site.lock:
            self.directory.mkdir(parents=True, exist_ok=True)
            self._load()
            self.socket.unlink(missing_ok=True)
            self._api = wire.Server(str(self.socket), wire.Api, self)
        return self

    def stop(self):
        with self.site.lock:
            if self._api:
                self._api.close()
            self._api = None
            if self.node and self.node.daemon is self:
                self.node.daemon = None
            self._reset()

    def restart(self):
        self.stop()
        return self.start()

    def _load(self):
        certificate = self.directory / "certificates/swarm-node.crt"
        if not certificate.exists():
            return self._erase()
        [self.swarm] = [swarm for swarm in self.site.swarms if certificate.read_text() in swarm.holders]
        self.node = self.swarm.holders[certificate.read_text()]
        owner, self.node.daemon = self.node.daemon, self
        if (self.directory / "state.json").exists():
            self._known = json.loads((self.directory / "state.json").read_text())
        self.state = "locked" if self._key_file().exists() else "pending"
        try:
            log = wal.Log(self.directory)
        except ValueError:
            self.node.daemon, self.state = None, "error"
            self.error = "manager stopped: can't initialize raft node: irreparable WAL error: walpb: crc mismatch"
            return
        if log.entries and log.committed == len(log.entries):
            self._load_copy(log, owner)

    def _load_copy(self, log, owner):
        """Only a restored log is committed to its end. It goes its own way, with what it holds."""
        self.node.daemon = owner
        self.swarm = self.swarm.fork(json.loads(log.entries[-1])["contents"])
        self.site.swarms.append(self.swarm)
        self.node = self.swarm.nodes[self.node.id]
        self.node.daemon = self
        self._renew_certificate()
        log.append(log.entries[-1])

    def write_log(self):
        if not self.managing or self.cut_off or not self._log.path.exists():
            return
        entry = json.dumps({"swarm": self.swarm.id, "version": self.swarm.version, "contents": self.swarm.contents})
        if self._log.entries[-1:] != [entry.encode()]:
            self._log.append(entry.encode())
            if self.swarm.spec.get("Raft", {}).get("SnapshotInterval") == 1:
                self._log.compact()

    def _key_file(self):
        return self.directory / "raft/unlock-key"

    def _erase(self):
        self._reset()
        for entry in self.directory.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    def _take_certificate(self, swarm, request):
        self.swarm, self.node = swarm, swarm.admit(request.get("Availability"))
        self.node.daemon = self
        saved = {"LocalAddr": "", **{name: request[name] for name in ("ListenAddr", "AdvertiseAddr")}}
        (self.directory / "docker-state.json").write_text(json.dumps(saved))
        self._learn_managers(swarm)
        self._save_certificate()

    def _save_certificate(self):
        folder, issued = self.directory / "certificates", self.swarm.directory / self.node.id
        folder.mkdir(exist_ok=True)
        shutil.copy(self.swarm.authority, folder / "swarm-root-ca.crt")
        key = issued.with_suffix(".key").read_text()
        (folder / "swarm-node.key").write_text(key.replace("-\n", "-\nkek-version: 0\n\n", 1))
        shutil.copy(issued.with_suffix(".crt"), folder / "new")
        (folder / "new").rename(folder / "swarm-node.crt")

    def _renew_certificate(self):
        self.swarm.certify(self.node)
        self._save_certificate()

    def _start_managing(self):
        self._log = wal.Log(self.directory)
        if not self._log.size:
            self._log.begin(int(self.node.id[:8], 36))
        if not self.swarm.is_fork or not self.node.raft_address:
            self.node.raft_address = json.loads((self.directory / "docker-state.json").read_text())["AdvertiseAddr"]
        self.tls = wire.manager_tls(self.swarm, self.node)
        self._port = wire.Server((self.address, PORT), wire.ManagerPort, self)
        self.write_log()

    def _stop_managing(self):
        if self._port:
            self._port.close()
        self._port = None

    def labels(self):
        text = self.config_file.read_text() if self.config_file.exists() else ""
        try:
            return self.flag_labels or json.loads(text).get("labels", [])
        except ValueError:
            return []

    def heartbeat(self, node_id):
        with self.site.lock:
            return self.swarm.heartbeat(node_id) if self.swarm else ""

    def rejoin_raft(self, node_id, request):
        with self.site.lock:
            self.swarm.nodes[node_id].raft_address = wal.parse(request)[1].decode()

    def settle(self):
        """Whatever the real one does in the background."""
        self.write_log()
        if self.state == "pending" and not self.node and not self.cut_off:
            self._ask_for_certificate()
        elif self.state in ("pending", "active") and self.node:
            self.node.daemon = self.node.daemon or self  # once a copy of it has gone
            self._follow_role()
            hindered = self.stalled or not self._finds_manager()
            if self.node.id in self.swarm.nodes and self.swarm.leader() and not hindered:
                self._register()

    def _ask_for_certificate(self):
        manager = self.site.manager_at(self._joined_through)
        try:
            if not manager:
                raise Refusal(503, UNREACHABLE.format(self._joined_through))
            manager.swarm.check_token(self._join["JoinToken"])
            self._take_certificate(manager.swarm, self._join)
        except Refusal as refusal:
            self.state, self.error, self._refusal = "error", refusal.message, refusal

    def _register(self):
        if self.state == "error":
            return
        labels = dict(label.split("=", 1) for label in self.labels())
        self.node.description = {"Hostname": self.name, "Engine": {"Labels": labels} if labels else {}}
        self.node.address = self.address
        self._learn_managers(self.swarm)
        self.node.set_state("ready")
        self.state = "pending" if self.deaf else "active"

    def _follow_role(self):
        has_log = (self.directory / "raft").exists()
        if self.managing and self.swarm.unlock_key:
            self._key_file().write_text(self.swarm.unlock_key)
        if self.node.spec["Role"] == "worker":
            if has_log and not self.node.raft_address and self.node.id in self.swarm.nodes:
                self._stop_managing()
                shutil.rmtree(self.directory / "raft")
                self._renew_certificate()
        elif has_log and not self.managing:
            self._start_managing()
        elif not has_log and self.connected and self.swarm.leader():
            self._be_promoted()

    def _be_promoted(self):
        self._promoted_at = self._promoted_at or time.monotonic()
        if time.monotonic() - self._promoted_at < self.promotion_time:
            return
        self._renew_certificate()
        if self._joined_through and not self.site.manager_at(self._joined_through):
            self.state = "error"
            self.error = "can't initialize raft node: " + UNREACHABLE.format(self._joined_through)
        else:
            self._start_managing()
            self._follow_role()

    def serve(self, method, path, query, body):
        if match := re.fullmatch(r"/v1\.(\d+)(/.*)", path):
            path = match[2]
            if int(match[1]) not in self.versions:
                age = "new" if int(match[1]) > self.versions[-1] else "old"
                raise Refusal(400, f"client version 1.{match[1]} is too {age}.")
        with self.site.lock:
            self.calls.append((method, path, body))
            self.write_log()
            local = {"/_ping": lambda _: "OK", "/info": self._info, "/swarm/init": self._init,
                     "/swarm/join": self._begin_join, "/swarm/unlock": self._unlock,
                     "/swarm/leave": lambda _: self._leave("force" in query)}
            result = local[path](body) if path in local else self._manage(method, path, query, body)
            return json.loads(json.dumps(result))

    def _info(self, _):
        running = self.node and self.state in ("pending", "active")
        return {"DockerRootDir": str(self.root), "Labels": self.labels(), "Swarm": {
            "LocalNodeState": self.state, "NodeID": self.node.id if running else "",
            "ControlAvailable": self.managing, "Error": self.error}}

    def _require_inactive(self):
        if self.state != "inactive":
            raise Refusal(503, 'This node is already part of a swarm. Use "docker swarm leave" to leave this '
                               "swarm and join another one.")

    def _force_new_cluster(self, request):
        if not self.managing:
            raise Refusal(503, "This node is not a swarm manager.")
        for node in self.swarm.managers():
            node.raft_address = node.raft_address if node is self.node else None
        self.settle()
        for authority in request["Spec"]["CAConfig"]["ExternalCAs"]:
            raise Refusal(500, f"error updating cluster settings: invalid protocol: {authority['Protocol']}")

    def _init(self, request):
        if request.get("ForceNewCluster") and self.state != "inactive":
            return self._force_new_cluster(request)
        self._require_inactive()
        self.site.swarms.append(Swarm(self.site.directory, request))
        self._take_certificate(self.site.swarms[-1], request)
        self.node.spec["Role"] = "manager"
        self._renew_certificate()
        self.state = "pending"
        self._start_managing()
        self.settle()
        return self.node.id

    def _begin_join(self, request):
        self._require_inactive()
        if not re.fullmatch(r"SWMTKN-1-\w{50}-\w{25}", request["JoinToken"]):
            raise Refusal(500, "invalid join token")
        self.state, self._join, self._joined_through = "pending", request, request["RemoteAddrs"][0]
        if not self.site.lock.wait_for(lambda: self.state != "pending", self.join_timeout):
            raise Refusal(503, "Timeout was reached before node joined. The attempt to join the swarm will "
                               "continue in the background.")
        if refusal := self._refusal:
            self._erase()
            raise refusal

    def _leave(self, force):
        if self.state == "inactive":
            raise Refusal(503, "This node is not part of a swarm")
        if not force and (self.managing or self.state == "locked"):
            raise Refusal(503, "You are attempting to leave the swarm on a node that is a manager.")
        if self.node and self.node.daemon is self:
            self.node.daemon = None
        self._erase()

    def _unlock(self, request):
        if self.state != "locked":
            raise Refusal(409, "swarm is not locked")
        if request["UnlockKey"] != self._key_file().read_text():
            raise Refusal(401, "invalid key provided")
        self.state = "pending"
        self.settle()

    def _manage(self, method, path, query, body):
        if self.state == "locked":
            raise Refusal(503, "Swarm is encrypted and needs to be unlocked before it can be used.")
        if not self.managing:
            raise Refusal(503, "This node is not a swarm manager.")
        swarm = self.swarm
        swarm.require_leader(self.node)
        if path == "/swarm":
            return {"ID": swarm.id, "JoinTokens": {"Worker": swarm.token, "Manager": "SWMTKN-1-of-managers"},
                    "Version": {"Index": swarm.version}, "Spec": swarm.spec, "RootRotationInProgress": swarm.rotating,
                    "DefaultAddrPool": swarm.request.get("DefaultAddrPool"),
                    "SubnetSize": swarm.request.get("SubnetSize")}
        if path == "/swarm/update":
            return swarm.update_spec(query, body)
        if path == "/swarm/unlockkey":
            return {"UnlockKey": swarm.unlock_key}
        if path in ("/services", "/secrets"):
            return [{"ID": key} for key in swarm.contents if path == "/services"]
        if path == "/nodes":
            return [swarm.describe(node) for node in swarm.nodes.values()]

        node = swarm.find(path.split("/")[2])
        if method == "POST":
            return swarm.update(node, int(query["version"]), body, self.node.id)
        return swarm.delete(node, "force" in query) if method == "DELETE" else swarm.describe(node)
