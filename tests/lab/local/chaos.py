"""Usage: python3 -m lab.local.chaos DIRECTORY SECONDS SEED, under lab.local.namespaces.ISOLATED.

Five real etcd members are killed, partitioned and replaced at random, while a client writes.
"""

import collections
import contextlib
import json
import os
import random
import shutil
import signal
import sys
import time

from lab.local.checks import assert_one_cluster
from lab.clouds.aws import Cloud
from lab.local.namespaces import HUB_ADDRESS, SUBNET, Bridge, inside
from lab.local.scaling import Voters, writing_client

SIZE = 5


def stamp_of(node):
    """Every node has one by the time that it can be deleted, since it has signalled."""
    return json.loads((node.data / "muster/stamp.json").read_text())


class Chaos(Voters):
    def __init__(self, directory, cloud, bridge, seed):
        super().__init__(directory, cloud)
        self.subnet, self.bridge, self.chance = SUBNET, bridge, random.Random(seed)
        self.stamps_of_the_deleted = []

    def create_vm(self, address, user_data):
        with inside(self.bridge.hub):
            return super().create_vm(address, user_data)

    def launch(self):
        with inside(self.bridge.add_host(self.address(len(self.nodes) + 1))):
            return super().launch(Cluster={"Size": SIZE})

    def delete_vm(self, vm):
        super().delete_vm(vm)
        node = next(node for node in self.nodes if node.vm is vm)
        self.stamps_of_the_deleted.append(stamp_of(node))
        shutil.rmtree(node.data)

    def linger(self, longest):
        time.sleep(self.chance.uniform(0, longest))

    def some(self, most):
        return self.chance.sample(self.live(), self.chance.randint(1, min(most, len(self.live()))))

    def cut_power(self, nodes=None):
        nodes = nodes or self.some(SIZE)
        for node in nodes:
            node.kill()
        self.linger(8)
        for node in nodes:
            with inside(self.bridge.hosts[node.address]):
                node.start()

    def kill_a_process(self):
        for node in self.some(2):
            with contextlib.suppress(IndexError, ProcessLookupError):
                os.kill(self.chance.choice(sorted(node.children())), signal.SIGKILL)

    def partition(self):
        apart = self.some(SIZE // 2)
        others = [node.address for node in self.live() if node not in apart]
        with self.bridge.cut([node.address for node in apart], others + self.chance.choice([[], [HUB_ADDRESS]])):
            self.linger(25)

    def replace(self, take_out):
        """Something else may go wrong in mid-join."""
        take_out(self.chance.choice(self.live()))
        new = self.launch()
        self.linger(3)
        self.chance.choice([lambda: self.cut_power([new]), self.cut_power, self.partition, lambda: None])()
        new.wait(lambda: self.verdicts(new), "signalled")

    def replace_without_notice(self):
        self.replace(self.destroy)

    def replace_with_notice(self):
        for node in self.live():
            node.wait_ready()
        self.replace(self.retire)

    def assert_never_a_second_cluster(self):
        rosters = [json.loads(text) for key, text in self.bucket.writes if key.endswith("roster.json")]
        stamps = self.stamps_of_the_deleted + [stamp_of(node) for node in self.live()]
        assert len(stamps) == len(self.nodes)
        assert len({each["cluster_id"] for each in rosters + stamps if each.get("cluster_id")}) == 1


def main(directory, seconds, seed):
    bridge, done = Bridge(), collections.Counter()
    with Cloud(HUB_ADDRESS) as cloud, Chaos(directory, cloud, bridge, seed) as chaos:
        faults = [chaos.cut_power, chaos.kill_a_process, chaos.partition, chaos.replace_without_notice,
                  chaos.replace_with_notice]
        chaos.form(SIZE)
        deadline = time.monotonic() + int(seconds)
        with writing_client(chaos) as acknowledged:
            while time.monotonic() < deadline:
                fault = chaos.chance.choice(faults)
                print(time.strftime("%T"), fault.__name__, flush=True)
                fault()
                done[fault.__name__] += 1
                chaos.linger(10)
            for node in chaos.live():
                node.wait_ready()

        assert len(chaos.live()) == SIZE
        assert_one_cluster(chaos, chaos.live())
        chaos.assert_never_a_second_cluster()
        assert {verdict for node in chaos.nodes for verdict in chaos.verdicts(node)} == {"success"}, chaos.logs()
        assert [node.name for node in chaos.live() if node.set_aside()] == [], chaos.logs()
    print(f"All {len(acknowledged)} acknowledged writes outlasted {dict(done)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
