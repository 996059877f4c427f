"""Nodes as `muster run` processes, each beside a stand-in dockerd of its own."""

import json

from lab.local import Group, Node


class SwarmNode(Node):
    """The test runs its dockerd, which has no guard and outlives the agent."""

    def __init__(self, group, name, address, settings):
        super().__init__(group, name, address, settings)
        self.service = None
        self.docker.start()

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


class SwarmGroup(Group):
    def __init__(self, directory, cloud, muster):
        super().__init__(directory, cloud, muster, engine="swarm")
        self.site = self.engine.site

    def add(self, name=None, address=None, **settings):
        number = len(self.nodes) + 1
        self.nodes.append(SwarmNode(self, name or f"node{number}", address or self.address(number), settings))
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
