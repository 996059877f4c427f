"""From the start of nodes with RestoreFrom= to the last success, beside a script that restores and adds learners.

All have TLS. It runs on the newest etcd at hand.
"""

import contextlib
import functools
import os
import subprocess
import tempfile
import time

from lab.bench import compare
from lab.clouds.aws import Cloud
from lab.engines.scripted_etcd import ScriptedEtcd
from lab.local import Group, backups


@contextlib.contextmanager
def lost_cluster():
    with tempfile.TemporaryDirectory() as directory, Cloud() as cloud, \
            Group(directory, cloud, os.environ["MUSTER"], backups.NEWEST) as group:
        backups.use_vault(group)
        [old] = group.form(1)
        old.write("key", "value")
        snapshot = backups.snapshot(old).removeprefix("file://")
        backups.destroy_everything(group)
        yield group, snapshot


def with_muster(size):
    with lost_cluster() as (group, _):
        group.configure(Cluster={"Size": size}, Etcd={"RestoreFrom": "latest"})
        began = time.monotonic()
        for _ in range(size):
            group.add().start()
        signals = group.cloud.wait_for_signals(1 + size, timeout=180)
        assert {signal.status for signal in signals} == {"success"}, group.logs()
        return signals[-1].time - began


def by_script(size):
    with lost_cluster() as (_, snapshot), ScriptedEtcd(backups.NEWEST, tls=True) as cluster:
        began = time.monotonic()
        cluster.restore(backups.tool_of(backups.NEWEST), snapshot)
        for _ in range(size - 1):
            cluster.add()
        return time.monotonic() - began


version = subprocess.check_output([backups.NEWEST, "--version"], text=True).split()[2]
for members in (3, 5):
    compare(f"Restoring {members} members of etcd {version}", {
        "muster": functools.partial(with_muster, members),
        "a script with learners": functools.partial(by_script, members),
    })
