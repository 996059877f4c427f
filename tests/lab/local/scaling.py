"""An Auto Scaling group of local nodes, with the user data and the policy of the shipped template."""

import contextlib
import itertools
import json
import re
import threading

from lab.local.checks import wait_verdict
from lab.clouds.aws.deployment import Deployment
from lab.drivers import driver_path
from lab.local import Group, merged, render
from lab.local.aws import AwsNode


def without_volume(user_data):
    return re.sub(r"\[Volume data\]\n(.+\n)+", "", user_data)


class Voters(Group):
    """A node's data directory stands for its volume, and is there only once a disk is attached.

    For another cloud, override the methods from deploy() to take_out().
    """

    def __init__(self, directory, cloud, engine="etcd"):
        super().__init__(directory, cloud, driver_path("portable-disks"), engine=engine)
        self.user_data = self.adapt(self.deploy())

    def adapt(self, user_data):
        """A volume needs a VM, and a test cannot wait for minutes."""
        return without_volume(user_data).replace("FailureDelay=15min\n", "")

    def __exit__(self, *details):
        super().__exit__(*details)
        assert self.cloud.denials == []

    def deploy(self):
        """Sets the shipped deployment up in the cloud, and returns its voters' user data."""
        self.deployment = Deployment(self.cloud, self.engine.type)
        self.bucket = self.deployment.bucket
        self.scaling = self.deployment.groups["voter"]
        return self.deployment.user_data["voter"]

    def create_vm(self, address, user_data):
        """Returns the cloud's record, with `id`, `address` and `state`."""
        return self.deployment.launch(address=address, user_data=user_data)

    def roster(self):
        text = self.bucket.objects.get("cluster/roster.json")
        return json.loads(text) if text else None

    def verdicts(self, node):
        return [each.status for each in self.cloud.signals
                if each.node == node.name and each.kind == "cloudformation"]

    def delete_vm(self, vm):
        vm.state = "terminated"

    def give_notice(self, node):
        """Returns a function that is true once the cloud would take the VM."""
        action = self.scaling.terminate(node.vm)
        return lambda: action.result

    def take_out(self, node):
        """As the cloud's rolling update does."""
        self.retire(node)

    def live(self):
        return [node for node in self.nodes if node.vm.state == "running"]

    def launch(self, disk=True, **settings):
        """The settings follow the template's in the user data."""
        address = self.address(len(self.nodes) + 1)
        user_data = self.user_data
        for key in (key for keys in settings.values() for key in keys):
            user_data = re.sub(rf"^{key}=.*\n", "", user_data, flags=re.MULTILINE)
        return self.boot(AwsNode(self, self.create_vm(address, user_data + render(settings)), ""), disk)

    def boot(self, node, disk=True):
        own = {"Node": {"Address": node.address}, **self.engine.node_settings(node)}
        node.image_config = render(merged(self.engine.settings, own))
        self.nodes.append(node)
        if disk:
            node.data.mkdir()
            (node.data / "disk-serial").write_text(f"vol-{node.name}")
        return node.start()

    def succeed(self, node):
        node.wait(lambda: self.verdicts(node), "signalled")
        assert self.verdicts(node) == ["success"], self.logs()
        return node.wait_ready()

    def form(self, count, **settings):
        return [self.succeed(node) for node in [self.launch(**settings) for _ in range(count)]]

    def fail(self, node):
        """Waits for the node's failure, and returns its cause."""
        assert wait_verdict(self, node).status == "failure", self.logs()
        return node.wait_signal_step()["detail"]

    def destroy(self, node):
        """Without notice."""
        node.kill()
        self.delete_vm(node.vm)

    def retire(self, *nodes):
        """With notice, all at once. Each VM goes the moment that it lets its hook go."""
        members = {node: node.member_id() for node in nodes}
        waiting = {node: self.give_notice(node) for node in nodes}
        while waiting:
            node = nodes[0].wait(lambda: next((key for key, may_go in waiting.items() if may_go()), None),
                                 "answered its notice")
            self.destroy(node)
            del waiting[node]
            survivor = next(each for each in self.live() if each not in nodes)
            assert members[node] not in survivor.members(), "the VM went while it was still a voter"

    def leader(self):
        rows = json.loads(self.live()[0].muster("members", "--json").stdout)["members"]
        return next(node for node in self.live() for row in rows if row["leader"] and row["node"] == node.name)


@contextlib.contextmanager
def writing_client(voters):
    """Writes to any member that takes it, throughout. Afterwards every acknowledged key must be there."""
    stop, acknowledged = threading.Event(), []

    def write():
        for number in itertools.count():
            if stop.wait(0.2):
                return
            if any(voters.engine.try_write(node, f"written/{number}") for node in voters.live()):
                acknowledged.append(f"written/{number}")

    def wait_for_a_write():
        before = len(acknowledged)
        voters.live()[0].wait(lambda: len(acknowledged) > before, "took another write")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        wait_for_a_write()
        yield acknowledged
        wait_for_a_write()
    finally:
        stop.set()
        writer.join()
    for node in voters.live():
        assert set(acknowledged) <= voters.engine.keys(node, "written/")
