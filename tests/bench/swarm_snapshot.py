"""Peak memory while a swarm is saved and verified, at two sizes of its Raft snapshot.

dockerd is the stand-in, and the store a directory. A peak is the most that a command or one of its programs held."""

import os
import subprocess
import tempfile

from lab.bench import report
from lab.clouds.aws import Cloud
from lab.engines.dockerd import wal
from lab.local.swarm import SwarmGroup


def peak_mib(argv, environment):
    """By time(1), whose children do not begin with this process's memory."""
    result = subprocess.run(["/usr/bin/time", "--format=%M", *argv], env=environment, capture_output=True, check=True)
    return int(result.stderr.split()[-1]) / 1024


def main():
    peaks = {}
    with tempfile.TemporaryDirectory() as directory, Cloud() as cloud, \
            SwarmGroup(directory, cloud, os.environ["MUSTER"]) as group:
        node = group.add(Swarm={"SnapshotEvery": "never"}).start().wait_ready()
        folder = node.data / "swarm" / wal.SNAPSHOTS
        folder.mkdir()
        for size in (20, 2):
            content = os.urandom(size << 20)
            (folder / f"{1:016x}-{1:016x}.snap").write_bytes(wal.message(wal.crc32c(content), content))
            for options in ([], ["--verify"]):
                label = " ".join([f"{size} MiB: muster snapshot", *options])
                peaks[label] = [peak_mib([group.muster, "snapshot", *options], node.environment())]
        peaks["muster status, as a floor"] = [peak_mib([group.muster, "status"], node.environment())]
    report("Peak resident memory with a snapshot of Swarm", peaks, unit="MiB")


main()
