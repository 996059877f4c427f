"""Nodes as `muster run` processes, each beside a stand-in dockerd of its own."""

import json
import signal

from lab.engines.dockerd import Daemon
from lab.local import Group, Node, merged


class SwarmNode(Node):
    def __init__(self, group, name, address, settings):
        super().__init__(group, name, address, settings)
        self.docker = Daemon(group.site, name, address, self.data)
        own = {"Socket": self.docker.socket, "DataDirectory": self.data,
               "ConfigFile": self.docker.config_file}
        self.settings = merged({"Swarm": own}, settings)

    def power_cut(self):
        self.kill()
        self.docker.stop()

    def boot(self, environment=None):
        self.docker.restart()
        return self.start(environment)

    def wait_says(self, text):
        """Returns the whole of what the cluster step says."""
        return self.wait(lambda: text in (detail := self.step("cluster")["detail"] or "") and detail,
                         f"said {text!r}")

    def changes(self):
        """The calls that changed this dockerd's membership, or tried to."""
        return [path.removeprefix("/swarm/") for method, path, _ in self.docker.calls
                if method == "POST" and path.startswith("/swarm/")]


class SwarmMachine(SwarmNode):
    """Its dockerd starts, pauses and ends with it, as the other engines do."""

    def start(self, environment=None):
        self.docker.address, self.docker.cut_off = self.address, False
        self.docker.restart()
        return super().start(environment)

    def stop(self):
        status = super().stop()
        self.docker.stop()
        return status

    def send(self, number):
        super().send(number)
        if number == signal.SIGKILL:
            self.docker.stop()
        elif number in (signal.SIGSTOP, signal.SIGCONT):
            self.docker.cut_off = number == signal.SIGSTOP

    def engine_pid(self):
        """Stands for the manager's process: it is another after each start, and None while there is none."""
        return self.docker.manager_run


class SwarmGroup(Group):
    def __init__(self, directory, cloud, muster, site, whole_machines=False):
        super().__init__(directory, cloud, muster, engine="swarm")
        self.site = site
        self.whole_machines = whole_machines

    def add(self, name=None, address=None, **settings):
        number = len(self.nodes) + 1
        kind = SwarmMachine if self.whole_machines else SwarmNode
        self.nodes.append(kind(self, name or f"node{number}", address or self.address(number), settings))
        if not self.whole_machines:
            self.nodes[-1].docker.start()
        return self.nodes[-1]

    @property
    def swarm(self):
        assert len(self.site.swarms) == 1, f"{len(self.site.swarms)} swarms have been founded"
        return self.site.swarms[0]

    def leader(self):
        return next(node for node in self.nodes if node.docker is self.swarm.leader().daemon)

    def followers(self):
        return [node for node in self.nodes if node.docker.managing and node is not self.leader()]

    def secrets_file(self, audience):
        return self.store / "secrets" / audience / f"{self.roster()['generation']}.json"

    def secrets(self, audience):
        return json.loads(self.secrets_file(audience).read_text())

    def store_token(self, token):
        new = self.directory / "token"
        new.write_text(json.dumps({"format": 1, "join_token": token}))
        new.rename(self.secrets_file("workers"))
