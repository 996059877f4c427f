"""A scale set's automatic repairs and rolling upgrade, which go by Application Health."""

import re

from lab.clouds.upkeep import Upkeep

from .deployment import PACKAGING
from .voters import AzureVoters


def setting(name, default=None):
    found = re.search(rf"\b{name}: '?([\w/]+)", (PACKAGING / "nodes.bicep").read_text())
    return found[1] if found else default


class AzureUpkeep(Upkeep, AzureVoters):
    guest_agent = True

    def is_healthy(self, node):
        return b'"Healthy"' in (self.probe(node, setting("requestPath")) or b"")

    def terminate(self, node):
        """A VM that is no member lets the notice run out."""
        acknowledged = self.give_notice(node)
        if self.is_healthy(node):
            node.wait(acknowledged, "acknowledged its notice")
        self.lose(node)

    def repair(self, node):
        if not self.repairs or self.is_healthy(node):
            return
        if setting("repairAction", "Replace") == "Replace":
            self.lose(node)
        else:
            node.kill()
            self.power_on(node)

    def replace_in_roll(self, old, image):
        assert setting("maxSurge") == "true", "the stand-in does not reimage"
        with self.image(image):
            new = self.launch()
        new.wait(lambda: self.is_healthy(new) or new.status()["state"] == "failed", "became healthy, or failed")
        joined = self.is_healthy(new)
        self.terminate(old if joined else new)
        return joined
