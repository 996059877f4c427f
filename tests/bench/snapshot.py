"""Peak memory while a snapshot of 1 GiB is taken, uploaded to the stand-in S3, read back and fetched.

One run, since it needs about 5 GiB each of disk and memory. A peak is the process's own VmHWM, read every 10 ms."""

import base64
import contextlib
import http.client
import json
import os
import re
import ssl
import subprocess
import tempfile
import time
from pathlib import Path

from lab.local.backups import NEWEST, tool_of, wait_in_successor
from lab.bench import report
from lab.clouds.aws import Cloud
from lab.local import Group

SIZE_MIB = int(os.environ.get("MUSTER_BENCH_SNAPSHOT_MIB", 1024))
LIMIT_MIB = 32


def peak_mib(pid):
    """0 once it has ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if found := re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0


def children(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def peak_of_command(argv, environment):
    peak = 0
    with subprocess.Popen(argv, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            peak = max(peak, peak_mib(process.pid))
            time.sleep(0.01)
        assert process.returncode == 0, process.stderr.read()
    return peak


def name_of(pid):
    """The step also runs other programs, such as etcd for its version."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/comm").read_text().strip()


def peaks_of_agent(node):
    """Of the cluster step and of its child, until a snapshot is saved."""
    peaks = [0, 0]
    while "saved the snapshot" not in (log := node.log()):
        assert "warning: snapshots" not in log, log
        for step, name in node.children().items():
            for job in children(step) if name != "etcd" else []:
                peak = peak_mib(job)
                peaks = [max(pair) for pair in zip(peaks, (peak_mib(step), peak if name_of(job) == name else 0))]
        time.sleep(0.01)
    return peaks


def fill(node):
    context = ssl.create_default_context(cafile=node.data / "muster/ca.crt")
    context.load_cert_chain(node.data / "muster/member.crt", node.data / "muster/member.key")
    connection = http.client.HTTPSConnection(node.address, 2379, context=context)
    value = base64.b64encode(os.urandom(1 << 20)).decode()
    for number in range(SIZE_MIB):
        key = base64.b64encode(b"%d" % number).decode()
        connection.request("POST", "/v3/kv/put", json.dumps({"key": key, "value": value}))
        reply = connection.getresponse()
        answer = reply.read()
        assert reply.status == 200, answer


def main():
    settings = {"Etcd": {"Option": f"quota-backend-bytes={4 * SIZE_MIB << 20}"}}
    with tempfile.TemporaryDirectory() as directory, Cloud() as cloud, \
            Group(directory, cloud, os.environ["MUSTER"], NEWEST, settings) as group:
        group.use_s3()
        [node] = group.form(1)
        fill(node)
        old_id, by_etcd = node.cluster_id(), Path(directory, "by-etcd.db")
        client = dict(line.split("=", 1) for line in (node.runtime / "etcdctl.env").read_text().splitlines())
        peer = peak_of_command([group.etcdctl, "snapshot", "save", by_etcd], client)
        by_etcd.unlink()

        node.stop()
        group.configure(Etcd={"SnapshotEvery": "24h"})
        loop, job = peaks_of_agent(node.start())
        [size] = [len(body) for key, body in group.bucket.objects.items() if key.endswith(".db")]
        assert size > SIZE_MIB << 20
        cloud.requests.clear()

        node.stop()
        group.configure(Etcd={"SnapshotEvery": "never"})
        restore = peak_of_command([group.muster, "restore", "--config", node.config, "--yes", "latest"],
                                  node.environment())
        wait_in_successor([node.start()], old_id)
        listing = json.loads(node.etcdctl("get", "", "--prefix", "--keys-only", "--limit=1", "-w", "json"))
        assert listing["count"] == SIZE_MIB

    report(f"Peak resident memory with a snapshot of {size >> 20} MiB; {tool_of(NEWEST).name} is not counted", {
        "the cluster loop, meanwhile": [loop],
        "its child: take, upload, read back": [job],
        "muster restore: fetch, verify": [restore],
        "etcdctl snapshot save": [peer],
    }, unit="MiB")
    assert max(loop + job, restore) < LIMIT_MIB, f"muster went over {LIMIT_MIB} MiB"


main()
