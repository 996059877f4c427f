"""What only etcd does at a start, and guards that need no second engine."""

import json
import os
import signal
import subprocess

from lab.local.checks import assert_one_cluster, wait_verdict


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_an_etcd_that_dies_is_started_again_without_the_flags_that_found(group):
    node, = group.form(1)
    first = node.engine_pid()
    assert json.loads((node.runtime / "muster-etcd.service.json").read_text())["once"] == []

    os.kill(first, signal.SIGKILL)
    node.wait(lambda: node.engine_pid() not in (None, first), "started etcd again")
    assert_one_cluster(group, [node.wait_ready()])
    with open(f"/proc/{node.engine_pid()}/cmdline") as argv:
        assert "state=new" not in argv.read()


def test_data_that_muster_did_not_make_is_left_byte_for_byte(group):
    node = group.add()
    urls = [f"--{flag}=http://{node.address}:{port}" for flag, port in
            [("listen-client-urls", 2379), ("advertise-client-urls", 2379), ("listen-peer-urls", 2380)]]
    with subprocess.Popen([group.etcd, f"--data-dir={node.data}", *urls], stderr=subprocess.DEVNULL) as by_hand:
        node.wait(lambda: list(node.data.glob("member/wal/*.wal")), "got data")
        by_hand.kill()
    before = contents(node.data)

    assert "that muster did not make" in wait_verdict(group, node.start()).reason
    assert contents(node.data) == before and group.roster() is None


def test_a_roster_of_a_newer_format_is_refused_without_a_write(group):
    text = '{"format": 2, "state": "something new"}'
    (group.store / "roster.json").write_text(text)
    assert "upgrade muster" in wait_verdict(group, group.add().start()).reason
    assert (group.store / "roster.json").read_text() == text
