"""From the start of three local nodes to three successes, beside a static cluster started by hand.

The static cluster is the floor: its members are known beforehand, it has no TLS, and nobody is told.
"""

import contextlib
import functools
import http.client
import json
import os
import secrets
import subprocess
import tempfile
import time

from lab.bench import compare
from lab.cloud import Cloud
from lab.local import Group
from lab.wait import until

SIZE = 3


def with_muster(etcd, tls):
    with tempfile.TemporaryDirectory() as directory, Cloud() as cloud, \
            Group(directory, cloud, os.environ["MUSTER"], etcd, {"Etcd": {"TLS": tls}}) as group:
        nodes = [group.add() for _ in range(SIZE)]
        began = time.monotonic()
        for node in nodes:
            node.start()
        signals = cloud.wait_for_signals(SIZE, timeout=180)
        assert [signal.status for signal in signals] == ["success"] * SIZE, group.logs()
        return signals[-1].time - began


def is_healthy(address):
    with contextlib.closing(http.client.HTTPConnection(address, 2379, timeout=30)) as connection:
        try:
            connection.request("GET", "/health")
            return json.load(connection.getresponse())["health"] == "true"
        except (OSError, http.client.HTTPException):
            return False


def by_hand(etcd):
    subnet = f"127.{1 + secrets.randbelow(254)}.{secrets.randbelow(256)}"
    addresses = [f"{subnet}.{number + 1}" for number in range(SIZE)]
    cluster = ",".join(f"{address}=http://{address}:2380" for address in addresses)
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        began = time.monotonic()
        for address in addresses:
            peer, client = f"http://{address}:2380", f"http://{address}:2379"
            process = stack.enter_context(subprocess.Popen(
                [etcd, f"--name={address}", f"--data-dir={directory}/{address}",
                 f"--initial-cluster={cluster}",
                 f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
                 f"--listen-client-urls={client}", f"--advertise-client-urls={client}"],
                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        for address in addresses:
            until(functools.partial(is_healthy, address), f"etcd at {address}", 180, longest_pause=0.02)
        return time.monotonic() - began


for binary in os.environ["ETCD_BINARIES"].split(":"):
    version = subprocess.check_output([binary, "--version"], text=True).split()[2]
    compare(f"Three nodes, from start to ready, with etcd {version}", {
        "muster, TLS=auto": functools.partial(with_muster, binary, "auto"),
        "muster, TLS=off": functools.partial(with_muster, binary, "off"),
        "static etcd": functools.partial(by_hand, binary),
    })
