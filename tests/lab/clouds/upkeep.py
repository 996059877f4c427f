"""What a cloud does to a group of voters by itself, as its documentation has it and as the shipped deployment asks.

Minutes cannot pass in a test. pass_time() stands for them: the cloud does all that it would do about what it sees now.
"""

import contextlib
import http.client
import shutil

from lab.local import merged


class Upkeep:
    """Goes before a cloud's Voters, and needs repair() and replace_in_roll()."""

    size = 3
    repairs = True  # false while the operator has suspended them

    def vms(self):
        return [node for node in self.nodes if node.vm.state != "terminated"]

    def fill(self):
        """Makes up the group's size, and returns the new nodes."""
        return [self.launch() for _ in range(self.size - len(self.vms()))]

    def pass_time(self):
        for node in self.vms():
            self.repair(node)
        self.fill()

    def lose(self, node):
        """The VM and its disk."""
        self.destroy(node)
        shutil.rmtree(node.data, ignore_errors=True)

    def power_off(self, node):
        node.stop()
        node.vm.state = "stopped"

    def stop_through_api(self, node):
        """Returns whether the cloud did."""
        self.power_off(node)
        return True

    def power_on(self, node):
        node.vm.state = "running"
        node.start()

    def keep(self, node):
        """The runbook's step that saves a new VM for the restore."""
        self.repairs = False

    def retry(self, node):
        """The runbook's step for a new VM that failed before the restore."""
        node.reboot()

    @staticmethod
    def probe(node, path):
        """The body of a 200, or None."""
        with contextlib.closing(http.client.HTTPConnection(node.address, 8080, timeout=60)) as connection:
            with contextlib.suppress(OSError, http.client.HTTPException):
                connection.request("GET", path)
                reply = connection.getresponse()
                return reply.read() if reply.status == 200 else None
        return None

    @contextlib.contextmanager
    def image(self, settings):
        """The VMs that are made meanwhile have these settings in their image."""
        before = self.engine.settings
        self.engine.settings = merged(before, settings)
        try:
            yield
        finally:
            self.engine.settings = before

    def roll(self, image):
        """Returns whether every VM was replaced. At the first that fails, the roll is taken back."""
        return all(self.replace_in_roll(old, image) for old in self.vms())
