"""An engine's version changes by new nodes or by a new binary, and never by a step that its makers forbid."""

import functools
import itertools
import json
import re
import subprocess
import threading
import time

import pytest

from lab.local import Node
from lab.local.backups import BINARIES, OLDEST, status_of
from lab.local.checks import assert_one_cluster, wait_verdict


@functools.cache
def version_of(binary):
    return subprocess.run([binary, "--version"], text=True, capture_output=True, check=True).stdout.split()[2]


def minor_of(binary):
    return version_of(binary).rpartition(".")[0]


def is_unfit_for_3_6(binary):
    return minor_of(binary) == "3.5" and int(version_of(binary).rpartition(".")[2]) < 26


# The latest at hand of each minor version, as far as they may follow each other.
PATH = list({minor_of(binary): binary for binary in BINARIES}.values())
PATH = PATH[:2] if any(map(is_unfit_for_3_6, PATH)) else PATH
needs_two_versions = pytest.mark.skipif(len(PATH) < 2, reason="ETCD_BINARIES has one version; scripts/test adds more")


def pretender(group, says):
    """The real engine, but for what it answers to --version: enough for a step that must never be taken."""
    program = group.directory / says.replace(" ", "")
    program.write_text(f'#!/bin/sh\n[ "$1" != --version ] || exec echo "{says}"\nexec {group.engine.binary} "$@"\n')
    program.chmod(0o755)
    return program


def install(node, binary):
    node.settings[node.group.engine.section] = {"Binary": binary}
    node.write_config()
    return node


def plan(node):
    steps = json.loads(node.muster("plan", "--json", "--config", node.config).stdout)["steps"]
    return next(step for step in steps if step["step"] == "cluster")


def versions(node):
    return {row["version"] for row in json.loads(node.muster("members", "--json").stdout)["members"]}


def assert_join_refused(group, member, binary, *words):
    roster, members = group.roster(), member.members()
    joiner = install(group.add(), binary)
    planned = plan(joiner)
    assert planned["action"] == "refuse" and not joiner.data.exists(), planned

    verdict = wait_verdict(group, joiner.start())
    assert verdict.status == "failure" and "timed out" not in verdict.reason
    assert all(word in verdict.reason and word in planned["reason"] for word in words), verdict.reason
    joiner.kill()
    assert (group.roster(), member.members()) == (roster, members)


def assert_start_refused(node, binary, *words):
    def contents():
        return {path: path.stat().st_mtime_ns for top in ("member", "server") for path in (node.data / top).rglob("*")}

    node.stop()
    before = contents()
    cause = install(node, binary).start().wait_failed()
    assert all(word in cause for word in words), cause
    assert node.engine_pid() is None
    node.stop()
    assert plan(node)["action"] == "refuse" and contents() == before


@needs_two_versions
def test_etcd_refuses_each_forbidden_step(group):
    old, new = version_of(OLDEST), version_of(BINARIES[1])
    group.configure(Cluster={"Size": 1})
    node = install(group.add(), OLDEST).start().wait_ready()
    node.write("kept", "yes")
    future = pretender(group, "etcd Version: 3.6.4")
    assert_join_refused(group, node, future, "3.6.4", f"node1 runs {old}", "cannot skip", "3.5.26")
    pid, restart = node.engine_pid(), install(node, future).muster("restart")
    assert restart.returncode != 0 and "cannot skip" in restart.stderr and node.engine_pid() == pid
    assert_start_refused(node, future, "3.6.4", old, "cannot skip")

    install(node, BINARIES[1]).start().wait_ready()
    node.wait(lambda: json.loads((node.data / "muster/engine.json").read_text())["cluster_version"] == "3.5.0",
              "saw its cluster move to 3.5")
    if is_unfit_for_3_6(BINARIES[1]):
        assert_join_refused(group, node, future, "3.6.4", new, "3.5.26")
    assert_join_refused(group, node, OLDEST, old, new, "no older member")
    assert_start_refused(node, OLDEST, old, new, "no older member")
    assert install(node, BINARIES[1]).start().wait_ready().read("kept") == "yes"


@pytest.mark.parametrize("engine", ["nomad"])
def test_nomad_refuses_a_downgrade_and_a_long_jump(group):
    node, = group.form(1)
    running, = versions(node)
    older = pretender(group, "Nomad v1.7.7")
    assert_join_refused(group, node, older, "1.7.7", running, "cannot be downgraded")
    assert_join_refused(group, node, pretender(group, "Nomad v2.9.0"), "2.9.0", running, "two releases")
    assert_start_refused(node, older, "1.7.7", running, "cannot be downgraded")


class Writer(threading.Thread):
    def __init__(self, group, nodes):
        super().__init__(daemon=True)
        self.group, self.nodes, self.acknowledged, self.done = group, nodes, set(), False

    def run(self):
        for number in itertools.takewhile(lambda _: not self.done, itertools.count()):
            nodes = list(self.nodes)
            if self.group.engine.try_write(nodes[number % len(nodes)], f"w{number}"):
                self.acknowledged.add(f"w{number}")
            time.sleep(0.1)


def by_new_binary(group, nodes, old, binary):
    restart = install(old, binary).muster("restart")
    assert restart.returncode == 0, restart.stderr


def by_new_nodes(group, nodes, old, binary):
    nodes.append(install(group.add(), binary).start().wait_ready())
    left = old.muster("leave", "--yes")
    assert left.returncode == 0, left.stderr
    nodes.remove(old)
    old.kill()


@needs_two_versions
@pytest.mark.parametrize("replace", [by_new_binary, pytest.param(by_new_nodes, marks=pytest.mark.long)])
def test_etcd_rolls_to_the_newest_version_and_loses_no_write(group, replace):
    group.configure(Etcd={"Binary": OLDEST})
    nodes = group.form(3)
    cluster_id, writer = nodes[0].cluster_id(), Writer(group, nodes)
    writer.start()
    try:
        for binary in PATH[1:]:
            for old in list(nodes):
                replace(group, nodes, old, binary)
                count = len(writer.acknowledged)
                nodes[0].wait(lambda count=count: len(writer.acknowledged) > count, "took a write")
            assert versions(nodes[0]) == {version_of(binary)}
    finally:
        writer.done = True
        writer.join()

    assert_one_cluster(group, nodes)
    saved = re.findall("saved the snapshot file://(.*) before the first member", "".join(map(Node.log, group.nodes)))
    assert len(saved) == len(PATH) - 1 and status_of(OLDEST, saved[0])["totalKey"] > 0
    assert nodes[0].cluster_id() == cluster_id and not any(node.set_aside() for node in nodes)
    assert all(writer.acknowledged <= group.engine.keys(node, "w") for node in nodes)
