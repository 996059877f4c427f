"""Snapshots and a restore under the shipped units, where etcd is another user and its data is on a volume."""

import json

import pytest

from lab.clouds.aws.guests import BUCKET, Aws
from lab.vm.etcd_guests import IMAGE_FILES, USER_DATA, etcdctl
from lab.wait import until


@pytest.mark.long
def test_the_units_save_a_snapshot_and_go_back_to_it(make_lab):
    lab = make_lab(IMAGE_FILES, slowdown=2)
    aws = Aws(lab)
    guest = aws.guest(USER_DATA + "[Etcd]\nSnapshotEvery=1h\n", disks=[lab.disk("data")]).start()
    signal = aws.wait_for_signal(guest)
    assert signal.status == "success", signal.reason

    def cluster():
        return json.loads(guest.run("muster", "status", "--json", check=False).stdout).get("cluster") or {}

    old_id = until(lambda: (seen := cluster()).get("last_snapshot") and seen["cluster_id"], "the first snapshot")
    assert "only the snapshot's checksum" not in guest.journal("--unit=muster-cluster")
    etcdctl(guest, "put", "k", "saved")
    assert guest.out("muster", "snapshot").startswith(f"s3://{BUCKET}/prod/snapshots/")
    etcdctl(guest, "put", "k", "a mistake")

    guest.run("systemctl", "stop", "muster-cluster", "muster-etcd")
    guest.run("muster", "restore", "--yes", "latest")
    guest.run("systemctl", "start", "muster-cluster")
    until(lambda: (seen := cluster()).get("ready") and seen["cluster_id"] != old_id, "the restored cluster")
    assert etcdctl(guest, "get", "k", "--print-value-only") == "saved"
    assert guest.out("stat", "--format=%U", "/var/lib/etcd/data/member/snap/db") == "etcd"
    assert guest.failed_units() == []
