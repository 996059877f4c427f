"""What muster members shows, and what muster remove does about a voter that is gone."""

import json
import ssl
import subprocess

import pytest

from lab.local.checks import assert_one_cluster


def rows_of(result):
    return {row["node"]: row for row in json.loads(result.stdout)["members"]}


def from_workstation(group, *arguments):
    config = group.directory / "workstation.conf"
    config.write_text("[Node]\nPlatform=none\n")
    outsider = group.add()
    return outsider.muster(*arguments, "--config", config, "--store", f"file://{group.store}")


def expiry_of(node):
    said = subprocess.run(["openssl", "x509", "-noout", "-enddate", "-in", node.data / "muster/member.crt"],
                          text=True, capture_output=True, check=True).stdout
    return ssl.cert_time_to_seconds(said.strip().partition("=")[2])


def test_etcd_is_shown_with_and_without_quorum_and_from_outside(group):
    group.configure(Etcd={"Option": ["quota-backend-bytes=8388608", "strict-reconfig-check=false"]})
    first, second = group.form(2)
    first.write("k", "v")
    assert second.read("k") == "v"

    def assert_true_of(node, row):
        status = json.loads(node.etcdctl("endpoint", "status", "-w", "json"))[0]["Status"]
        assert (row["answers"], row["role"], row["alarm"], row["quota_bytes"]) == (True, "voter", None, 8388608)
        assert (row["version"], row["revision"]) == (status["version"], status["header"]["revision"])
        assert 0 < row["size_bytes"] <= status["dbSize"] and 0 < row["index"] <= status["raftIndex"]
        assert row["leader"] == (status.get("leader") == status["header"]["member_id"])
        assert row["certificate_expires"] == expiry_of(node)

    for result in first.muster("members", "--json"), from_workstation(group, "members", "--json"):
        assert (result.returncode, result.stderr) == (0, "")
        for node in first, second:
            assert rows_of(result)[node.name]["health"] == "up"
            assert_true_of(node, rows_of(result)[node.name])
    assert "/8MiB" in first.muster("members").stdout

    second.kill()
    first.wait(lambda: "no leader" in first.log(), "lost its leader")
    for result in first.muster("members", "--json"), from_workstation(group, "members", "--json"):
        rows = rows_of(result)
        assert (rows[first.name]["health"], rows[second.name]["health"]) == ("no-leader", "down")
        assert not rows[second.name]["answers"]
        assert_true_of(first, rows[first.name])

    first.kill()
    first.start().wait(lambda: rows_of(first.muster("members", "--json"))[first.name]["version"], "told its version")
    assert rows_of(from_workstation(group, "members", "--json"))[first.name]["answers"]


def test_an_alarm_is_shown(group):
    group.configure(Etcd={"Option": "quota-backend-bytes=4096"})
    node, = group.form(1)
    node.wait(lambda: not node.etcdctl("put", "big", "x" * 60000, check=False), "filled up")
    node.wait(lambda: rows_of(from_workstation(group, "members", "--json"))[node.name]["alarm"] == "NOSPACE",
              "showed its alarm")


@pytest.mark.parametrize("engine", ["swarm"])
def test_a_swarm_without_quorum_shows_who_answers(group):
    first, second = group.form(2)
    second.kill()
    rows = rows_of(from_workstation(group, "members", "--json"))
    assert (rows[first.name]["answers"], rows[second.name]["answers"]) == (True, False)


@pytest.mark.strict_admission
@pytest.mark.long
def test_a_joiner_names_the_dead_voter_that_holds_it_up(group):
    *staying, dead = group.form(3)
    dead.kill()
    staying[0].wait_log(f"voter {dead.name} is down")
    joiner = group.add().start()
    joiner.wait(lambda: f"run: muster remove {dead.name}" in joiner.step("cluster")["detail"], "named the dead voter")
    removed = joiner.muster("remove", dead.name, "--yes")
    assert removed.returncode == 0, removed.stderr
    assert_one_cluster(group, [*staying, joiner.wait_ready()])


@pytest.mark.parametrize("engine", ["nomad"])
@pytest.mark.long
def test_servers_that_nomads_recovery_dropped_are_removed_without_waiting(group):
    survivor, *lost = group.form(3)
    peer = {"id": survivor.member_id(), "address": f"{survivor.address}:4647"}
    rows = rows_of(from_workstation(group, "members", "--json"))
    assert [row["health"] for row in rows.values()] == ["up"] * 3 and sum(row["leader"] for row in rows.values()) == 1
    assert rows[survivor.name]["index"] > 0 and rows[survivor.name]["certificate_expires"] == expiry_of(survivor)

    for node in lost:
        node.kill()
    survivor.stop()
    (survivor.data / "server/raft/peers.json").write_text(json.dumps([peer]))
    # So no agent looks at the roster before the command would give up.
    group.configure(Cluster={"WatchEvery": "5min"})
    survivor.start().wait_ready()
    for node in lost:
        removed = survivor.muster("remove", node.name, "--yes")
        assert removed.returncode == 0, removed.stderr
    assert_one_cluster(group, [survivor])
