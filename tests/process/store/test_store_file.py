"""What is particular to file://."""

import fcntl
import os
import random
import stat
import tempfile
import time

import pytest

from lab.drivers import StoreDriver


@pytest.fixture
def store(tmp_path):
    with StoreDriver(f"file://{tmp_path}") as driver:
        yield driver


def test_nothing_is_readable_by_others_whatever_the_umask(store, tmp_path):
    assert store.put("secrets/g1/ca.key", "secret").outcome == "written"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {".lock": 0o600, "secrets": 0o700, "g1": 0o700, "ca.key": 0o600}


@pytest.mark.parametrize("below", ["", "prod"])
def test_a_share_that_is_not_mounted_is_not_an_empty_store(tmp_path, below):
    (root := tmp_path / "share" / below).mkdir(parents=True)
    (fstab := tmp_path / "fstab").write_text(f"/dev/vda / ext4 rw\nnas.test:/muster {tmp_path}/share nfs nofail\n")
    with StoreDriver(f"file://{root}", environment={"LIBMOUNT_FSTAB": str(fstab)}) as store:
        for reply in (store.get("k"), store.put("k", "x"), store.list("a")):
            assert reply.outcome == "unknown" and "not mounted" in reply.error
        assert list(root.iterdir()) == []

        (root / ".lock").touch()
        assert store.get("k").outcome == "absent"


def test_a_share_that_is_mounted_may_be_empty(tmp_path):
    (fstab := tmp_path / "fstab").write_text("none /dev/shm tmpfs rw\n")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as root:
        with StoreDriver(f"file://{root}", environment={"LIBMOUNT_FSTAB": str(fstab)}) as store:
            assert store.get("k").outcome == "absent"


def test_a_directory_that_comes_late_is_waited_for(tmp_path):
    with StoreDriver(f"file://{tmp_path}/share") as store:
        assert store.get("k").outcome == "unknown"
        (tmp_path / "share").mkdir()
        assert store.get("k").outcome == "absent"
        (tmp_path / "share").rmdir()
        assert store.get("k").outcome == "unknown"


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: os.symlink("nowhere", path)],
                         ids=["directory", "pipe", "dangling-link"])
def test_something_else_in_an_objects_place_is_not_absence(store, tmp_path, make):
    make(tmp_path / "k")
    assert store.get("k").outcome in ("unknown", "refused")
    assert store.put("k", "x").outcome in ("unknown", "refused")


def test_a_stuck_writer_blocks_no_reader_and_hangs_no_writer(store, tmp_path):
    store.put("k", "old")
    with open(tmp_path / ".lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        seen = store.get("k")
        blocked = store.put("k", "new", seen.version)
    assert (seen.body, blocked.outcome) == ("old", "unknown") and "locked" in blocked.error
    assert store.put("k", "new", seen.version).outcome == "written"


def test_a_killed_writer_leaves_the_old_or_the_new_and_no_lock(store, tmp_path):
    size = 200_000
    began = time.monotonic()
    store.put("k", "0" * size)
    one_write = time.monotonic() - began

    for turn in range(1, 30):
        before = store.get("k")
        body = f"{turn:08}" * (size // 8)
        with StoreDriver(f"file://{tmp_path}") as victim:
            victim.get("absent")
            victim.send(op="put", key="k", body=body, version=before.version)
            time.sleep(random.uniform(0, one_write / 2))  # picks the instant of the kill
            victim.process.kill()
        assert store.get("k").body in (before.body, body)
    assert store.put("k", "last", store.get("k").version).outcome == "written"
