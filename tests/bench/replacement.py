"""From the start of a dead voter's replacement to its success, beside a script that removes, adds and promotes."""

import functools
import shutil
import tempfile
import time

from lab.bench import compare
from lab.clouds.aws import Cloud
from lab.local.scaling import Voters
from lab.engines.scripted_etcd import ScriptedEtcd

# etcd changes its membership only when the voters have been connected for 5 s.
SETTLING = 6


def with_muster(delay):
    with tempfile.TemporaryDirectory() as directory, Cloud() as cloud, Voters(directory, cloud) as voters:
        nodes = voters.form(3)
        time.sleep(SETTLING)
        leader = voters.leader()
        voters.destroy(next(node for node in nodes if node is not leader))
        time.sleep(delay)
        began = time.monotonic()
        node = voters.succeed(voters.launch())
        return max(signal.time for signal in cloud.signals if signal.node == node.name) - began


def by_script():
    with ScriptedEtcd(shutil.which("etcd"), tls=True) as cluster:
        cluster.found(3)
        time.sleep(SETTLING)
        dead = cluster.kill_a_follower()
        began = time.monotonic()
        cluster.remove(dead)
        cluster.add()
        return time.monotonic() - began


compare("Replacing a dead voter", {
    "muster": functools.partial(with_muster, 0),
    "muster, started 15 s later": functools.partial(with_muster, 15),
    "a script": by_script,
})
