"""A stateful managed instance group's repairs, and the operator's update of one VM after another."""

import re

from lab.clouds.upkeep import Upkeep
from lab.local.checks import wait_verdict

from .deployment import DIRECTORY, GceVoters


class GceUpkeep(Upkeep, GceVoters):
    source = (DIRECTORY / "main.tf").read_text()

    def make_anew(self, old):
        if not re.search(r'stateful_disk {\s+device_name = "data"', self.source):
            self.lose(old)
            return self.launch()
        assert "stateful_internal_ip {" in self.source, "the stand-in always keeps the address"
        new = self.recreate(old)
        old.data.rename(new.data)
        return new

    def terminate(self, node):
        """A group gives no notice."""
        self.lose(node)

    def repair(self, node):
        if self.repairs and self.probe(node, re.search(r'request_path = "(.*)"', self.source)[1]) is None:
            self.make_anew(node)

    def replace_in_roll(self, old, image):
        with self.image(image):
            new = self.make_anew(old)
        joined = wait_verdict(self, new).status == "success"
        if not joined:
            self.succeed(self.make_anew(new))
        return joined
