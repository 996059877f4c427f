"""From the start of local nodes to the last success, beside a script that adds and promotes learners.

All have TLS. It runs on the oldest and the newest etcd at hand.
"""

import functools
import os
import subprocess
import tempfile
import time

from lab.bench import compare
from lab.clouds.aws import Cloud
from lab.local import Group
from lab.engines.scripted_etcd import ScriptedEtcd


def with_muster(etcd, size):
    with tempfile.TemporaryDirectory() as directory, Cloud() as cloud, \
            Group(directory, cloud, os.environ["MUSTER"], etcd, {"Cluster": {"Size": size}}) as group:
        nodes = [group.add() for _ in range(size)]
        began = time.monotonic()
        for node in nodes:
            node.start()
        signals = cloud.wait_for_signals(size, timeout=180)
        assert [signal.status for signal in signals] == ["success"] * size, group.logs()
        return signals[-1].time - began


def by_script(etcd, founders, learners):
    with ScriptedEtcd(etcd, tls=True) as cluster:
        began = time.monotonic()
        cluster.found(founders)
        for _ in range(learners):
            cluster.add()
        return time.monotonic() - began


binaries = os.environ["ETCD_BINARIES"].split(":")
for binary in dict.fromkeys((binaries[0], binaries[-1])):
    version = subprocess.check_output([binary, "--version"], text=True).split()[2]
    for size in (3, 5):
        compare(f"Forming {size} members of etcd {version}", {
            "muster": functools.partial(with_muster, binary, size),
            "members known beforehand": functools.partial(by_script, binary, size, 0),
            "a script with learners": functools.partial(by_script, binary, 1, size - 1),
        })
