"""`muster clean`, on nodes that `muster run` has made."""

import os
import pty
import shutil
import signal
import subprocess

import pytest


@pytest.fixture
def lone(group):
    """A cluster of one that has run, with its roster in the state directory."""
    node = group.add(Cluster={"Size": 1, "Store": None}).start().wait_ready()
    node.etcdctl("put", "made", "on the builder")
    node.stop()
    return node


def files(node):
    return {path: path.read_bytes() for top in (node.data, node.state) for path in top.rglob("*")
            if path.is_file()}


def clean_at_a_terminal(node, answer):
    ours, theirs = pty.openpty()
    try:
        os.write(ours, answer)
        return subprocess.run([node.group.muster, "clean"], stdin=theirs, env=node.environment(), text=True,
                              capture_output=True, timeout=180, check=False)
    finally:
        os.close(ours)
        os.close(theirs)


def test_a_cleaned_machine_holds_no_key_and_starts_afresh(group, lone):
    (lone.state / "left.json").write_text("{}")
    with (lone.data / "muster/secrets.json").open("rb") as freed_blocks:
        result = lone.muster("clean", "--yes")
        assert set(freed_blocks.read()) == {0}
    assert result.returncode == 0, result.stderr
    assert files(lone) == {}
    assert not (lone.runtime / "sources").exists()
    for name in ("data/member", "data/muster", "state/store", "state/verdict.json"):
        assert f"Deleted {lone.directory / name}: " in result.stdout
    assert lone.muster("clean", "--yes", "--config", lone.config).returncode == 0

    lone.start().wait_ready()
    assert lone.etcdctl("get", "made") == ""
    assert group.verdicts(lone) == ["success", "success"]


def test_nothing_goes_without_a_yes(lone):
    before = files(lone)
    result = subprocess.run([lone.group.muster, "clean"], input="yes\n", env=lone.environment(), text=True,
                            capture_output=True, check=False)
    assert result.returncode == 1 and "--yes" in result.stderr
    assert f"To be deleted for good:\n  {lone.data}/member: this node's etcd DATA" in result.stderr
    for answer in (b"\n", b"no\n", b"yesterday\n", b"\x04"):
        result = clean_at_a_terminal(lone, answer)
        assert result.returncode == 1 and "Continue? [y/N]" in result.stderr
    assert files(lone) == before

    assert clean_at_a_terminal(lone, b"Y\n").returncode == 0
    assert files(lone) == {}


def test_what_is_not_ours_or_on_a_volume_stays(lone, tmp_path):
    data = {path: content for path, content in files(lone).items() if lone.data in path.parents}
    (lone.state / "notes").write_text("mine")
    lone.settings["Volume data"] = {"Device": tmp_path / "disk.img", "Where": lone.data}
    lone.write_config()
    result = lone.muster("clean", "--yes", "--config", lone.config)
    assert result.returncode == 0, result.stderr
    assert f"{lone.data}/member: on a data volume" in result.stdout
    assert files(lone) == {**data, lone.state / "notes": b"mine"}

    del lone.settings["Volume data"]
    lone.write_config()
    shutil.rmtree(lone.data / "muster")
    before = files(lone)
    result = lone.muster("clean", "--yes", "--config", lone.config)
    assert f"{lone.data}/member: muster did not make it" in result.stdout
    assert files(lone) == before


def test_data_that_the_stamp_does_not_describe_stays(lone):
    stamp = lone.data / "muster/stamp.json"
    stamp.write_text(stamp.read_text().replace('"member_id": "', '"member_id": "0'))
    result = lone.muster("clean", "--yes")
    assert f"{lone.data}/member: muster did not make it" in result.stdout
    assert list(lone.data.glob("member/wal/*.wal"))


def test_links_are_not_followed(lone, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("precious")
    (lone.data / "muster/link").symlink_to(outside)
    os.link(outside / "file", lone.data / "muster/second-name")
    assert lone.muster("clean", "--yes").returncode == 0
    assert (outside / "file").read_text() == "precious"
    assert not (lone.data / "muster").exists()


def test_a_member_must_leave_first(group):
    node, other = group.form(2)
    result = node.muster("clean", "--yes")
    assert result.returncode == 1 and "run muster leave first" in result.stderr

    node.stop()
    before = files(node)
    assert "run muster leave first" in node.muster("clean", "--yes").stderr
    group.store.rename(group.directory / "away")
    assert "cannot tell whether this node is a member" in node.muster("clean", "--yes").stderr
    (group.directory / "away").rename(group.store)
    other.send(signal.SIGSTOP)  # or it would write the roster again
    (group.store / "roster.json").rename(group.directory / "roster")
    assert "has no roster" in node.muster("clean", "--yes").stderr
    (group.directory / "roster").rename(group.store / "roster.json")
    other.send(signal.SIGCONT)
    assert files(node) == before

    node.start().wait_ready()
    assert node.muster("leave", "--yes").returncode == 0
    assert "muster run is using" in node.muster("clean", "--yes").stderr
    node.stop()
    result = node.muster("clean", "--yes")
    assert result.returncode == 0, result.stderr
    assert files(node) == {}
    assert group.roster()["state"] == "formed" and len(other.etcd_members()) == 1
