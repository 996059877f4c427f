"""Store=none, with real etcd and the stand-in dockerd."""

import itertools
import json
import shutil
import socket
import subprocess

import pytest
import yaml

from lab.clouds import dns
from lab.local.checks import assert_signalled_once
from lab.clouds.aws import Cloud
from lab.drivers import AGENT, ROOT
from lab.local import Group
from lab.local.storeless import (credential, export, rebuild, run_secrets, says, secrets_import, switch_off,
                                 without_store)
from lab.local.strikes import Strike


def assert_one_etcd(nodes):
    """By etcd's own word: these, each once and each a voter."""
    expected = {node.wait_ready().member_id(): (node.name, False) for node in nodes}
    listed = {id: (member["name"], "isLearner" in member) for id, member in nodes[0].etcd_members().items()}
    assert listed == expected and len({node.cluster_id() for node in nodes}) == 1
    return expected


def test_etcd_forms_restarts_and_takes_a_rebuilt_founder_back(group):
    a, founder, c = nodes = without_store(group, 3, founder=1, Etcd={"TLS": "off"})
    says(a.start(), f"only Founder={founder.address} founds one")
    for node in (founder, c):
        node.start()
    members = assert_one_etcd(nodes)
    assert_signalled_once(group, nodes)
    a.write("kept", "yes")

    for node in nodes:
        node.kill()
    shutil.rmtree(c.state)
    assert assert_one_etcd([node.start() for node in nodes]) == members

    old = founder.member_id()
    rebuild(founder).start()
    assert old not in assert_one_etcd(nodes)
    assert founder.read("kept") == "yes"
    assert list(group.store.iterdir()) == []


def test_etcd_with_tls_joins_with_exported_secrets(group, tmp_path):
    a, b, c = nodes = without_store(group, 3)
    says(a.start(), "run muster found --if-absent")
    early = a.muster("found", "--if-absent")
    assert early.returncode == 75 and f"{b.address}:2379 has not said that it knows of none" in early.stderr
    for node in (b, c):
        node.start()
    a.wait(lambda: "is claimed" in a.muster("found", "--if-absent").stdout, "claimed the founding")
    c.stop()
    a.wait_ready()
    again = a.muster("found", "--if-absent")
    assert again.returncode == 0 and "Nothing to do" in again.stdout

    says(b, "run muster secrets export on a member")
    unclear = b.muster("found", "--if-absent")
    assert unclear.returncode == 75 and "a peer may be in a cluster" in unclear.stderr

    saved = tmp_path / "exported"
    saved.touch(0o644)
    with saved.open("w") as file:
        subprocess.run([AGENT, "secrets", "export"], env=a.environment(), stdout=file, check=True)
    assert saved.stat().st_mode & 0o777 == 0o600
    assert secrets_import(b, saved.read_text()).returncode == 0
    c.start(credential(c, saved.read_text()))
    assert_one_etcd(nodes)
    assert json.loads(export(c)) == json.loads(saved.read_text())
    assert not [node for node in nodes if "PRIVATE KEY" in node.log()]


def test_etcd_forms_unattended_from_secrets_that_were_made_ahead(group):
    founder, other = nodes = without_store(group, 2, founder=0)
    secrets = run_secrets(founder, "new").stdout
    assert secrets != run_secrets(founder, "new").stdout and not founder.state.exists() and not founder.data.exists()
    assert "nothing for workers" in run_secrets(founder, "for-workers", secrets).stderr
    assert secrets_import(other, secrets).returncode == 0
    members = assert_one_etcd([founder.start(credential(founder, secrets)), other.start()])
    assert (other.data / "muster/ca.crt").read_text() == json.loads(secrets)["voters"]["ca_certificate"]

    # As a provisioning tool would, on each of its runs.
    assert secrets_import(other, secrets).returncode == 0
    assert assert_one_etcd(nodes) == members and json.loads(export(other))["cluster_id"] == founder.cluster_id()


def test_no_secrets_are_made_ahead_for_a_swarm_or_a_cluster_with_a_store(swarms):
    node = swarms.add()
    refusals = [run_secrets(node, "new")]
    without_store(swarms, 1)
    refusals.append(run_secrets(node, "new"))
    assert [(each.returncode, each.stdout) for each in refusals] == [(1, "")] * 2
    assert "only a node with Store=none" in refusals[0].stderr and "makes its own secrets" in refusals[1].stderr


class TestFounder:
    @pytest.fixture
    def founder(self, group):
        return without_store(group, 2, founder=0)[0]

    def assert_waits(self, founder, lost):
        says(founder, f"knows of cluster {lost}, but no peer shows it")
        assert "Nothing to do" in founder.muster("found", "--if-absent").stdout
        assert founder.engine_pid() is None

    def test_does_not_found_again_while_anything_tells_of_the_cluster(self, group, founder):
        peer = group.nodes[1].start()
        lost, secrets = founder.start().wait_ready().cluster_id(), export(founder)
        peer.kill()
        founder.kill()
        shutil.rmtree(founder.data)
        self.assert_waits(founder.start(), lost)
        group.environment = credential(founder, secrets)
        self.assert_waits(rebuild(founder).start(), lost)

        assert founder.muster("found", "--yes").returncode == 0
        assert founder.wait_ready().cluster_id() != lost
        assert json.loads(export(founder))["voters"] == json.loads(secrets)["voters"]

    def test_does_not_found_while_a_peer_is_silent(self, group, founder):
        with socket.create_server((group.nodes[1].address, 2380)):
            says(founder.start(), "no peer shows a cluster, but one may have it")
            refused = founder.muster("found", "--yes")
            assert refused.returncode == 1 and "a peer may be in a cluster" in refused.stderr
            assert founder.engine_pid() is None
        group.nodes[1].start()
        founder.wait_ready()


def test_a_founder_that_is_rebuilt_while_its_peers_are_booting_founds_nothing(group):
    """They refuse connections then, as peers without a cluster do."""
    founder, b, c = nodes = without_store(group, 3, founder=0, Etcd={"TLS": "off"})
    assert_one_etcd([node.start() for node in nodes])
    b.write("kept", "yes")
    true_id = b.cluster_id()
    for node in nodes:
        switch_off(node)
    says(rebuild(founder).start(), f"{b.address}:2379 has not said that it knows of none")
    assert founder.muster("found", "--if-absent").returncode == 75 and founder.engine_pid() is None

    for node in (b, c):
        node.start()
    assert_one_etcd(nodes)
    assert (founder.cluster_id(), founder.read("kept"), founder.set_aside()) == (true_id, "yes", [])


def test_a_peer_that_remembers_the_cluster_keeps_a_rebuilt_founder_from_founding(group):
    founder, peer = nodes = without_store(group, 2, founder=0, Etcd={"TLS": "off"})
    assert_one_etcd([node.start() for node in nodes])
    switch_off(peer)
    shutil.rmtree(peer.data)
    rebuild(founder)
    says(peer.start(), "muster found")
    says(founder.start(), "has not said that it knows of none")

    assert founder.muster("found", "--yes").returncode == 0
    assert_one_etcd(nodes)


def tell_to_found(nodes):
    for node in nodes:
        node.write_config()
        assert "is claimed" in node.muster("found", "--yes", "--config", node.config).stdout


def test_two_nodes_that_are_told_to_found_at_once_make_one_cluster(group):
    nodes = without_store(group, 2, Etcd={"TLS": "off"})
    tell_to_found(nodes)
    assert_one_etcd([node.start() for node in nodes])


@pytest.mark.parametrize("late", [0, 1])
def test_a_claim_gives_way_to_a_cluster_that_was_committed_meanwhile(group, late):
    nodes = without_store(group, 2, Etcd={"TLS": "off"})
    group.configure(Cluster={"TakeoverAfter": "1s"})
    tell_to_found(nodes)
    first = nodes[1 - late].start().wait_ready().cluster_id()
    assert nodes[late].start().wait_ready().cluster_id() == first
    assert_one_etcd(nodes)


def test_a_founder_does_not_commit_beside_a_rival_that_it_cannot_understand(group):
    """Each has made a CA of its own."""
    early, late = nodes = without_store(group, 2)
    tell_to_found(nodes)
    early.start().wait_ready()
    says(late.start(), "a peer may be in another cluster")
    assert late.status()["state"] == "working" and group.verdicts(late) == []


@pytest.mark.long
def test_etcd_is_left_only_while_all_are_up_and_a_dead_member_waits_for_an_operator(group):
    a, b, c, d = nodes = without_store(group, 4, founder=0, Etcd={"TLS": "off"})
    members = assert_one_etcd([node.start() for node in nodes])
    switch_off(d)
    with subprocess.Popen([AGENT, "leave", "--yes"], env=c.environment()) as leaving:
        says(c, "without a store")
        assert set(a.etcd_members()) == set(members)
        assert a.muster("remove", d.name, "--yes").returncode == 0
    assert leaving.returncode == 0
    assert_one_etcd([a, b])
    assert_one_etcd([a, b, d.start()])
    assert len(d.set_aside()) == 1


@pytest.mark.long
def test_a_member_of_a_cluster_that_was_given_up_keeps_its_data_and_says_so(group):
    a, b = without_store(group, 2, founder=0, Etcd={"TLS": "off"})
    tell_to_found([a])
    [roster] = a.start().wait_ready().state.glob("store/**/roster.json")
    from_before_b = roster.read_text()
    assert_one_etcd([a, b.start()])
    lost = a.cluster_id()
    switch_off(b)
    roster.write_text(from_before_b)
    assert a.muster("found", "--yes").returncode == 0
    a.wait(lambda: a.cluster_id() not in (None, lost) and a.status()["state"] == "ready", "founded anew")
    cause = b.start().wait_failed()
    assert lost in cause and a.cluster_id() in cause and b.set_aside() == []
    assert_one_etcd([a])


@pytest.mark.long
@pytest.mark.parametrize("role", ["founder", "joiner"])
def test_one_cluster_after_a_power_cut_at_each_change(tmp_path, role):
    for position in itertools.count(1):
        with Cloud() as cloud, Group(tmp_path / str(position), cloud, AGENT) as group:
            victim, other = without_store(group, 2, founder=int(role == "joiner"), Etcd={"TLS": "off"})
            strike = Strike(victim.directory / "changes", position, "power")
            other.start()
            victim.start(strike.environment)
            victim.wait(lambda: victim.process.poll() is not None or group.verdicts(victim), "got that far")
            switch_off(victim)
            assert_one_etcd([victim.start(), other])
        if not strike.struck():
            break
    assert position > 6


@pytest.mark.long
def test_a_survivor_is_restored_and_a_rebuilt_peer_joins_it(group):
    survivor, other = nodes = without_store(group, 2, founder=0, Etcd={"TLS": "off"})
    assert_one_etcd([node.start() for node in nodes])
    survivor.write("kept", "yes")
    lost = survivor.cluster_id()
    assert "SnapshotStore=" in survivor.muster("snapshot").stderr
    rebuild(other)
    restored = survivor.muster("restore", "--yes")
    assert restored.returncode == 0, restored.stderr
    survivor.wait(lambda: survivor.cluster_id() not in (None, lost), "was restored")
    assert_one_etcd([survivor, other.start()])
    assert other.read("kept") == "yes"


def roles(swarms):
    return sorted((node.description["Hostname"], bool(node.raft_address)) for node in swarms.swarm.nodes.values())


@pytest.fixture
def managers(swarms):
    first, *others = nodes = without_store(swarms, 3, founder=0)
    for node in nodes:
        node.start()
    secrets = export(first.wait_ready())
    for node in others:
        assert secrets_import(node, secrets).returncode == 0
    return [node.wait_ready() for node in nodes]


def test_a_swarm_promotes_listed_voters_alone_and_replaces_a_rebuilt_manager(swarms, managers):
    secrets = export(managers[1], "--workers")
    worker, unlisted = swarms.add_worker(), swarms.add()
    for node in (worker, unlisted):
        assert secrets_import(node, secrets).returncode == 0
        node.start()
    worker.wait_ready()
    unlisted.wait_says("waiting for promotion")

    founder, old = managers[0], managers[0].member_id()
    founder.power_cut()
    says(rebuild(founder).boot(), "lacks the secrets")
    assert secrets_import(founder, secrets).returncode == 0
    founder.wait_ready()
    assert old not in swarms.swarm.nodes
    assert roles(swarms) == [(node.name, node in managers) for node in swarms.nodes]


@pytest.mark.long
def test_a_manager_that_leaves_is_not_promoted_again_and_can_return(swarms, managers):
    leaver = swarms.followers()[0]
    assert leaver.muster("leave", "--yes").returncode == 0
    assert roles(swarms) == [(node.name, node is not leaver) for node in managers]

    leaver.stop()
    (leaver.state / "left.json").unlink()
    leaver.start(credential(leaver, export(swarms.leader()))).wait_ready()
    assert (leaver.name, True) in roles(swarms)


def test_a_name_that_has_lapsed_keeps_the_founder_from_founding(group):
    with dns.Resolver() as resolver:
        [founder] = without_store(group, 1, founder=0, Etcd={"TLS": "off"})
        group.configure(Cluster={"Peers": [founder.address, "dns:off.test"], "Resolver": resolver.address})
        says(founder.start(), "off.test has no address")
        assert group.verdicts(founder) == []

        resolver.records = {"off.test": [("A", group.add().start().address)]}
        founder.wait_ready()


def test_an_import_leaves_a_managers_own_unlock_key(swarms):
    [manager] = without_store(swarms, 1, founder=0, Swarm={"AutoLock": "yes"})
    manager.start().wait_ready()
    [own] = manager.state.glob("store/**/secrets/voters.json")
    assert "SWMKEY" in own.read_text()
    assert secrets_import(manager, export(manager, "--workers")).returncode == 0
    assert "SWMKEY" in own.read_text()


def test_secrets_are_exported_from_a_store_by_audience(swarms):
    swarms.configure(Swarm={"AutoLock": "yes"})
    manager, = swarms.form(1)
    everything = json.loads(export(manager, "--store", f"file://{swarms.store}"))
    assert (everything["voters"], everything["workers"]) == (swarms.secrets("voters"), swarms.secrets("workers"))
    del everything["voters"]
    assert json.loads(export(manager, "--workers")) == everything
    assert "only a node with Store=none" in secrets_import(manager, json.dumps(everything)).stderr


def test_found_if_absent_works_with_a_store_too(group):
    group.configure(Cluster={"Found": "never"})
    first, second = group.add(), group.add()
    says(first.start(), "Found=never")
    assert "is claimed" in first.muster("found", "--if-absent").stdout
    second.write_config()
    assert "Nothing to do" in second.muster("found", "--if-absent", "--config", second.config).stdout
    assert [voter["node"] for voter in group.roster()["voters"]] == [first.name]
    first.wait_ready()


BUNDLE = {"format": 1, "type": "etcd", "name": "prod", "cluster_id": "c1",
          "voters": {"format": 1, "ca_key": "hunter22"}}


@pytest.mark.parametrize("text, complaint", [
    ("", "not the whole output"),
    (json.dumps(BUNDLE)[:-3], "not the whole output"),
    (json.dumps({**BUNDLE, "cluster_id": "../x"}), "not the whole output"),
    (json.dumps({**BUNDLE, "name": "test"}), "of etcd cluster test, not of etcd cluster prod"),
    (json.dumps({**BUNDLE, "format": 2}), "format"),
], ids=["empty", "cut", "id", "name", "newer"])
def test_wrong_secrets_are_refused_without_being_quoted(group, text, complaint):
    node = without_store(group, 2)[0]
    refused = secrets_import(node, text)
    assert refused.returncode == 1 and complaint in refused.stderr and "hunter22" not in refused.stderr
    assert not node.state.exists()


@pytest.mark.parametrize("settings, complaint", [
    ({"Store": "none"}, "needs Peers="),
    ({"Founder": "10.0.0.1"}, "goes with Store=none"),
    ({"Store": "none", "Peers": "10.0.0.1", "Founder": "10.0.0.1:2380"}, "the IP address of one voter"),
    ({"Store": "none", "Peers": "10.0.0.1", "Founder": "10.0.0.1", "Found": "never"}, "no effect with Found=never"),
])
def test_settings_that_cannot_work_are_refused(group, settings, complaint):
    node = group.add(Cluster=settings)
    node.write_config()
    refused = node.muster("check", node.config)
    assert refused.returncode == 78 and complaint in refused.stderr


def test_the_example_for_cloud_init_writes_a_valid_configuration(tmp_path):
    written, = yaml.safe_load((ROOT / "packaging/plain/etcd.yaml").read_text())["write_files"]
    (tmp_path / "muster.conf").write_text(written["content"])
    assert "Store=none" in subprocess.check_output([AGENT, "check", "--print", tmp_path / "muster.conf"], text=True)
