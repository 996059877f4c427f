"""Snapshots and restores, with real Nomad."""

import itertools
import json
from pathlib import Path

import pytest

from lab.engines.nomad_jobs import job_document
from lab.engines.pki import Pair, request
from lab.local import backups
from lab.local.backups import destroy_everything, secrets_of, snapshot, succeed
from lab.local.checks import assert_one_cluster
from lab.local.strikes import Strike


@pytest.fixture
def engine():
    return "nomad"


def test_the_snapshot_store_alone_brings_the_cluster_back(group, tmp_path):
    backups.use_vault(group)
    [old] = group.form(1)
    old.write("k", "v")
    group.engine.call(old, "/v1/jobs", "PUT", job_document(tmp_path, 1))
    url, original = snapshot(old), secrets_of(old)
    succeed(old, "client-cert", "app", "--out", tmp_path / "app")
    assert "1 jobs, 1 variables" in succeed(old, "snapshot", "--verify").stdout

    good = Path(url.removeprefix("file://")).read_bytes()
    old.stop()
    roster = group.roster()
    for content in (good[:-9], good[:500] + bytes([good[500] ^ 1]) + good[501:], b"", bytes(4096 + 32)):
        (tmp_path / "bad.db").write_bytes(content)
        result = old.muster("restore", tmp_path / "bad.db", "--config", old.config, "--yes")
        assert result.returncode == 1 and "Use another snapshot" in result.stderr
    assert group.roster() == roster and not old.set_aside()

    destroy_everything(group)
    group.configure(Nomad={"RestoreFrom": "latest"})
    servers = group.form(2)
    assert_one_cluster(group, servers)
    assert [(server.read("k"), secrets_of(server)) for server in servers] == [("v", original)] * 2
    assert request(Pair(tmp_path / "app", "app").context(), servers[1].address, "/v1/status/leader", port=4646)[0]
    worker = group.add_worker().start().wait_ready()
    assert worker.wait(lambda: group.engine.call(servers[0], "/v1/job/hold/allocations"), "got the job")


def test_a_survivor_that_restarted_without_quorum_goes_on_from_its_own_log(group):
    survivor, other = group.form(2)
    old_id = survivor.cluster_id()
    snapshot(survivor)
    survivor.write("k", "newer")
    other.kill()
    survivor.kill()
    survivor.start().wait(survivor.engine_pid, "started Nomad")

    said = survivor.wait(lambda: (result := survivor.muster("restore", "--yes")).returncode == 0 and result, "restored")
    assert "from this node's data" in said.stderr
    backups.wait_in_successor([survivor], old_id)
    assert survivor.read("k") == "newer"
    backups.wait_in_successor([other.start()], old_id)
    assert_one_cluster(group, [survivor, other])


@pytest.mark.long
def test_a_blank_node_names_the_survivor_with_newer_data(group):
    survivor, other = group.form(2)
    snapshot(survivor)
    survivor.write("k", "newer")
    other.kill()
    blank = group.add().start()
    blank.wait_log("joining nomad cluster")
    blank.wait(lambda: f"node {survivor.name} has newer data" in blank.muster("restore").stderr, "named the survivor")


@pytest.mark.long
def test_data_that_was_set_aside_is_restored(group):
    [node] = group.form(1)
    node.write("k", "v")
    old_id = node.cluster_id()
    node.stop()
    succeed(node, "found", "--config", node.config, "--yes")
    backups.wait_in_successor([node.start()], old_id)

    [kept], empty_id = node.set_aside(), node.cluster_id()
    node.stop()
    succeed(node, "restore", kept, "--config", node.config, "--yes")
    backups.wait_in_successor([node.start()], empty_id)
    assert node.read("k") == "v"


def test_a_snapshot_without_its_token_does_not_lock_muster_out(group, tmp_path):
    [old] = group.form(1)
    old.write("k", "v")
    token = group.engine.token(old)
    assert "State file written" in group.engine.cli(old, "operator", "snapshot", "save", tmp_path / "own.snap",
                                                    environment={"NOMAD_TOKEN": token})
    destroy_everything(group)

    new = group.add(Nomad={"RestoreFrom": tmp_path / "own.snap"}).start().wait_ready()
    assert new.read("k") == "v" and group.engine.token(new) != token
    assert "value = v" in group.engine.cli(new, "var", "get", "-out=table", "k", environment={"NOMAD_TOKEN": token})


def test_key_files_come_back_with_the_snapshot(group):
    """Nomad keeps them only before 1.9, so this one is made up, and no Nomad is started on it."""
    [node] = group.form(1)
    (node.data / "server/keystore").mkdir(exist_ok=True)
    (node.data / "server/keystore/a.nks.json").write_text('{"Key": "secret"}')
    url = snapshot(node)
    node.stop()
    succeed(node, "restore", url, "--config", node.config, "--yes")
    [staged] = node.data.glob("muster/restore/*/server/keystore/a.nks.json")
    assert json.loads(staged.read_text()) == {"Key": "secret"}


@pytest.mark.long
def test_a_restore_survives_a_power_cut_after_any_change(group, tmp_path):
    backups.use_vault(group)
    [old] = group.form(1)
    old.write("k", "v")
    snapshot(old)
    group.configure(Nomad={"RestoreFrom": "latest"})
    struck = []
    for position in itertools.count(1, 3):
        destroy_everything(group)
        strike = Strike(tmp_path / f"changes{position}", position, "power")
        node = group.add().start(strike.environment)
        node.wait(lambda node=node: node.process.poll() is not None or node.status()["state"] == "ready", "got so far")
        node.kill()
        if not strike.struck():
            break
        struck.append(strike.struck())
        assert node.start().wait_ready().read("k") == "v", struck
    assert any("/muster/restore/" in change for change in struck), struck
