"""What a node of one version left behind, kept in tests/fixtures for later versions to open.

`PYTHONPATH=tests python3 -m lab.local.fixtures` adds this version's. Those of a released version never change."""

import json
import shutil
import tarfile
import tempfile
from pathlib import Path

from lab.clouds.aws import Cloud
from lab.drivers import ROOT
from lab.local.aws import aws_nodes, webhook

FIXTURES = ROOT / "tests/fixtures"
INSTANCE = "i-0f1a70000000000e5"
USER_DATA = b"#muster\n[Cluster]\nType=etcd\nName=kept\nSize=1\n"


def add_voter(add, instance_id=INSTANCE):
    """Whatever names this test's own directories and ports is in the image, and so in no fixture."""
    node = add(USER_DATA, id=instance_id)
    group = node.group
    node.address = group.address(len(group.nodes))
    node.image_config = (f"[Node]\nAddress={node.address}\n[Cluster]\nStore=file://{group.store}\n"
                         f"[Etcd]\nBinary={group.etcd}\nDataDirectory={node.data}\n{webhook(group.cloud)}")
    return node


def places(node):
    return {"store": node.group.store, "state": node.state, "data/muster": node.data / "muster"}


def edit(path, **fields):
    path.write_text(json.dumps({**json.loads(path.read_text()), **fields}))


def save(node, fixture):
    for name, directory in places(node).items():
        shutil.copytree(directory, fixture / name, ignore=shutil.ignore_patterns(".*", "probe"))
    (fixture / "run").mkdir()
    for record in [node.runtime / "node.json", *node.runtime.glob("step-*.json")]:
        (fixture / "run" / record.name).write_text(record.read_text().replace(str(node.group.directory), ""))
    for record in ("node.json", "verdict.json"):
        edit(fixture / "state" / record, machine="0" * 32)

    # etcd reserves 64 MB for each log.
    for spare in node.data.glob("member/wal/*.tmp"):
        spare.unlink()
    for log in node.data.glob("member/wal/*.wal"):
        log.write_bytes(log.read_bytes().rstrip(b"\0") + bytes(4096))
    with tarfile.open(fixture / "data/member.tar.xz", "w:xz") as archive:
        archive.add(node.data / "member", "member")


def restore(fixture, node, machine, volume):
    """As if it had been written on this machine and this disk."""
    for name, directory in places(node).items():
        shutil.copytree(fixture / name, directory, dirs_exist_ok=True)
    shutil.unpack_archive(fixture / "data/member.tar.xz", node.data)
    for record in ("node.json", "verdict.json"):
        edit(node.state / record, machine=machine)
    edit(node.data / "muster/stamp.json", volume=volume)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Cloud() as cloud, aws_nodes(Path(scratch), cloud) as add:
        founder = add_voter(add).start().wait_ready()
        founder.etcdctl("put", "kept", "yes")
        founder.stop()
        save(founder, FIXTURES / founder.muster("--version").stdout.split()[1])
