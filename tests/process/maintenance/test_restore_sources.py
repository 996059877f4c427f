"""What a restore goes on from, and that a backup is enough by itself."""

import shutil
import subprocess

import pytest

from lab.drivers import AGENT
from lab.local import backups
from lab.local.backups import destroy_everything, secrets_of, snapshot, succeed
from lab.local.checks import assert_one_cluster, wait_verdict


@pytest.fixture
def vault(group):
    backups.use_vault(group)


def test_the_snapshot_store_alone_brings_the_cluster_back_for_its_old_clients(group, vault, tmp_path):
    [old] = group.form(1)
    old.write("k", "v")
    succeed(old, "client-cert", "app", "--out", tmp_path / "app")
    snapshot(old)
    destroy_everything(group)

    group.configure(Etcd={"RestoreFrom": "latest"})
    nodes = group.form(2)
    assert_one_cluster(group, nodes)
    files = {flag: next((tmp_path / "app").glob(name)) for flag, name in
             {"cacert": "ca.crt", "cert": "app.crt", "key": "app.key"}.items()}
    for node in nodes:
        assert subprocess.run([group.etcdctl, f"--endpoints=https://{node.address}:2379", "--command-timeout=30s",
                               *(f"--{flag}={path}" for flag, path in files.items()), "get", "k"],
                              env={}, capture_output=True, text=True, check=True).stdout == "k\nv\n"

    nodes[0].write("k", "later")
    snapshot(nodes[0])
    destroy_everything(group)
    assert group.form(1)[0].read("k") == "later"


def test_an_empty_cluster_beside_the_real_one_is_never_taken_for_the_latest(group, vault):
    [real] = group.form(1)
    real.write("k", "v")
    url, original = snapshot(real), secrets_of(real)
    destroy_everything(group)
    [empty] = group.form(1)
    other, empty_id = snapshot(empty), empty.cluster_id()
    empty.stop()

    refusal = empty.muster("restore", "latest", "--config", empty.config, "--yes")
    assert refusal.returncode == 1 and url in refusal.stderr and other in refusal.stderr
    (group.directory / "second").mkdir()
    newcomer = group.add(Cluster={"Store": f"file://{group.directory}/second"}, Etcd={"RestoreFrom": "latest"}).start()
    verdict = wait_verdict(group, newcomer)
    assert verdict.status == "failure" and "could mean 2 clusters" in verdict.reason

    assert "passing over the data" in succeed(empty, "restore", url, "--config", empty.config, "--yes").stderr
    backups.wait_in_successor([empty.start()], empty_id)
    assert empty.read("k") == "v" and secrets_of(empty) == original

    newest = snapshot(empty)
    empty.stop()
    assert f"anew from {newest}" in empty.muster("restore", "latest", "--config", empty.config).stderr


def test_a_copy_under_another_name_gets_a_ca_of_its_own(group, vault):
    [old] = group.form(1)
    old.write("k", "v")
    url, original = snapshot(old), secrets_of(old)
    destroy_everything(group)
    copy = group.add(Cluster={"Name": "staging"}, Etcd={"RestoreFrom": url}).start().wait_ready()
    assert copy.read("k") == "v" and secrets_of(copy)["ca_certificate"] != original["ca_certificate"]


def test_a_snapshot_of_the_first_release_restores_with_the_secrets_in_the_store(group, last_release):
    group.muster = last_release
    [old] = group.form(1)
    old.write("k", "v")
    snapshot(old)
    old.stop()
    assert not (group.store / "secrets/snapshots").exists()

    group.muster = str(AGENT)
    succeed(old, "forget", "--config", old.config, "--yes")
    new = group.add(Etcd={"RestoreFrom": "latest"}).start().wait_ready()
    assert new.read("k") == "v" and secrets_of(new)["ca_certificate"] == secrets_of(old)["ca_certificate"]


def test_a_rotation_of_the_ca_begins_with_a_snapshot(group):
    [node] = group.form(1)
    node.write("k", "v")
    written = backups.revision(node)
    order = node.muster("rotate-ca", "begin", "--yes", "--timeout", "1ms")
    assert order.returncode in (0, 75) and "before rotating the CA" in order.stderr, order.stderr
    assert list(group.store.glob(f"snapshots/*-r{written}.*"))


def test_a_blank_node_names_the_survivor_with_newer_data(group):
    survivor, other = group.form(2)
    snapshot(survivor)
    survivor.write("k", "newer")
    other.kill()
    blank = group.add().start()
    blank.wait_log("joining etcd cluster")
    roster = group.roster()["generation"]

    refusal = blank.muster("restore", "--yes")
    assert refusal.returncode == 1 and f"node {survivor.name} has newer data" in refusal.stderr
    assert group.roster()["generation"] == roster
    assert f"node {survivor.name} has newer data" in succeed(blank, "restore", "latest", "--yes").stderr


def test_data_that_was_set_aside_is_restored_even_without_its_log(group):
    [node] = group.form(1)
    node.write("k", "v")
    old_id = node.cluster_id()
    node.stop()
    succeed(node, "found", "--config", node.config, "--yes")
    backups.wait_in_successor([node.start()], old_id)
    assert node.read("k") == ""

    [kept], empty_id = node.set_aside(), node.cluster_id()
    node.stop()
    shutil.rmtree(kept / "member/wal")
    assert f"set aside in {kept}" in node.muster("restore", "--config", node.config).stderr
    succeed(node, "restore", kept, "--config", node.config, "--yes")
    backups.wait_in_successor([node.start()], empty_id)
    assert node.read("k") == "v" and (kept / "member/snap/db").exists()


def test_data_of_the_lost_cluster_that_was_set_aside_wins_over_an_older_snapshot(group):
    [node] = group.form(1)
    snapshot(node)
    node.write("k", "v")
    node.stop()
    (kept := node.data / "muster/set-aside/earlier").mkdir(parents=True)
    (node.data / "member").rename(kept / "member")
    assert f"anew from {kept}," in node.muster("restore", "--config", node.config).stderr


@pytest.mark.parametrize("binary", [backups.OLDEST, pytest.param(backups.NEWEST, marks=pytest.mark.long)],
                         ids=["oldest", "newest"])
def test_a_snapshot_with_an_alarm_ends_in_a_cluster_that_takes_writes_or_in_a_failure(group, vault, binary):
    group.configure(Etcd={"Binary": binary})
    full = group.add(Etcd={"Option": "quota-backend-bytes=1000000"}).start().wait_ready()
    keys = iter(range(1000))
    full.wait(lambda: not full.etcdctl("put", f"k{next(keys)}", "v" * 100_000, check=False), "was full")
    url = snapshot(full)
    destroy_everything(group)

    cramped = group.add(Etcd={"RestoreFrom": url, "Option": "quota-backend-bytes=500000"}).start()
    verdict = wait_verdict(group, cramped)
    assert verdict.status == "failure" and "quota-backend-bytes" in verdict.reason
    destroy_everything(group)

    roomy = group.add(Etcd={"RestoreFrom": url}).start().wait_ready()
    roomy.write("after", "v")
    assert roomy.read("k0") == "v" * 100_000
