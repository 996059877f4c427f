"""Each runbook's commands, taken from its page, repair the trouble that it names."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab.drivers import AGENT, ROOT
from lab.engines.pki import Authority
from lab.local.backups import NEWEST, OLDEST, destroy_everything, snapshot, use_vault
from lab.local.checks import assert_one_cluster
from lab.local.operated import OperatedGroup
from lab.local.turns import holders
from lab.manual import FENCE, numbered_commands, runbook, sections

READY = r"^\w+: ready"
DOWN = r" down "


@pytest.fixture
def group(tmp_path, cloud):
    with OperatedGroup(tmp_path, cloud, AGENT, OLDEST) as group:
        group.configure(**group.engine.eager, Cluster={"WatchEvery": "1s"}, Signal=None)
        yield group


def voters_up(count):
    """For the output of muster members."""
    return {"shows": rf"(.* voter +\w+ +up +member .*\n){{{count}}}",
            "hides": rf"(.* voter .*\n){{{count + 1}}}|{DOWN}"}


def write(node, key, value):
    node.wait(lambda: "OK" in node.etcdctl("put", key, value, check=False), f"wrote {key}")


def read(node, key):
    return node.wait(lambda: node.etcdctl("get", key, "--print-value-only", check=False), f"read {key}").strip()


def reconfigure(group, nodes, **sections):
    group.configure(**sections)
    for node in nodes:
        node.write_config()


def test_a_test_follows_every_runbook_section_that_has_commands():
    followed = {pair for path in ROOT.glob("tests/**/test_runbooks*.py")
                for pair in re.findall(r'runbook\("([\w-]+)", "(.+?)"\)', path.read_text())}
    with_commands = set()
    for page in ROOT.glob("docs/runbooks/*.md"):
        steps = {heading: numbered_commands(text) for heading, text in sections(page).items()}
        assert sum(map(len, steps.values())) == page.read_text().count("```sh"), f"{page}: one block to a numbered step"
        with_commands |= {(page.stem, heading) for heading in steps if steps[heading]}
    assert followed == with_commands


def test_from_a_member_that_is_down_to_a_cluster_that_is_lost(group):
    first, second, third = group.form(3)
    write(first, "kept", "yes")

    third.kill()
    with runbook("member-down", "Find the member") as step:
        step(1, first, shows=f"^node3 .*{DOWN}")
    with runbook("member-down", "Bring it back") as step:
        step(1, third.start(), shows=READY)
    assert third.set_aside() == []

    third.kill()
    with runbook("member-down", "Replace it") as step:
        step(1, first, NODE="node3")
        step(2, fourth := group.add().start(), shows=READY)
        step(3, first, **voters_up(3))

    second.kill()
    fourth.kill()
    with runbook("quorum-lost", "Bring the voters back") as step:
        step(1, first, status=1, shows=f"^node2 .*{DOWN}")
        step(2, second.start(), shows=READY)

    write(first, "latest", "yes")
    second.kill()
    with runbook("quorum-lost", "Rebuild from a survivor") as step:
        step(2, first, status=1, shows="^node1 .* no-leader ")
        step(3, first, shows="claimed for this node")
        step(4, first, shows=READY)
        step(5, second.start(), shows=READY)
    assert read(second, "latest") == "yes"

    with runbook("member-down", "Delete data that was set aside") as step:
        copy, = second.set_aside()
        step(1, second, shows=re.escape(copy.name))
        step(2, second, COPY=copy.name)
    assert second.set_aside() == []

    with runbook("backups-failing", "Take and verify a snapshot") as step:
        step(1, first, shows=r"^file://.*\.db$")
        step(2, first, shows="restores")

    for node in (first, second):
        node.kill()
        shutil.rmtree(node.data, ignore_errors=True)
    with runbook("everything-lost", "The store is intact") as step:
        step(2, fresh := group.add().start(), shows=r"file://.*\.db")
        step(3, fresh, shows="claimed for this node")
        step(4, fresh, shows=READY)
    assert (read(fresh, "kept"), read(fresh, "latest")) == ("yes", "yes")


def fill(nodes):
    """By lowering the quota, since defragmenting could bring a file that has grown up to it back under it."""
    for _ in range(15):
        write(nodes[0], "large", "x" * 100_000)
    for node in nodes:
        node.stop()
        node.settings = {"Etcd": {"Option": ["quota-backend-bytes=1000000", "max-txn-ops=99"]}}
        node.start().wait_ready()

    def refused():
        nodes[0].etcdctl("put", "large", "x" * 100_000, check=False)
        return nodes[0].status()["cluster"]["alarm"]

    nodes[0].wait(refused, "saw the alarm")


def test_from_a_failed_boot_to_a_full_database(group):
    group.configure(Cluster={"Size": 1})
    node = group.add(Cluster={"Szie": 1}).start()
    node.process.wait()
    with runbook("stuck-boot", "The configuration is wrong") as step:
        step(1, node, status=78, shows=r"muster\.conf:\d+: .*Szie")

    node.settings = {"Etcd": {"Option": "quota-backend-byte=4000000"}}
    node.start().wait_failed()
    with runbook("stuck-boot", "Find the cause") as step:
        step(1, node, status=1, shows="^cluster +failed .*quota-backend-byte")
        assert "flag provided but not defined" in step(2, node)
        step(5, node)
        node.settings = {}
        node.write_config()
        step(4, node, shows=READY)
    assert "quota-backend-byte" in (node.directory / "muster-report.txt").read_text()
    with runbook("stuck-boot", "The node cannot join") as step:
        step(1, node, shows=r"^cluster +prod (.*\n)+node1 ")

    fill([node])
    with runbook("database-full", "Discard the history") as step:
        said = step(1, node, status=None, shows=r"etcdctl compact \d+")
        step(2, node, REVISION=re.search(r"etcdctl compact (\d+)", said)[1], ETCDCTL_COMMAND_TIMEOUT="2m")
        step(3, node, hides="ALARM")
    write(node, "after", "compacting")


@pytest.mark.long
def test_a_larger_quota_and_a_new_ca(group):
    first, *_ = nodes = group.form(3)
    fill(nodes)
    with runbook("database-full", "Raise the quota") as step:
        for node in nodes:
            step(1, node, shows="quota-backend-bytes=8589934592", hides="max-txn-ops")
        step(2, first)
        step(3, first, shows=r"(.*/8192MiB.*\n){3}", hides="ALARM")
    write(first, "kept", "yes")

    def is_served(directory):
        files = [f"--cacert={first.data}/muster/ca.crt", f"--cert={directory}/app.crt", f"--key={directory}/app.key"]
        return b"yes" in subprocess.run([group.etcdctl, f"--endpoints=https://{first.address}:2379", *files, "get",
                                         "kept"], env={}, capture_output=True, check=False).stdout

    client, stolen = group.directory / "client", group.directory / "stolen"
    assert first.muster("client-cert", "app", "--out", client).returncode == 0
    shutil.copytree(client, stolen)
    first.wait(lambda: is_served(stolen), "served the thief")
    with runbook("leaked-key", "Replace the CA") as step:
        step(2, first)
        step(3, first, CLIENT="app", DIRECTORY=client)
        step(4, first)
        step(3, first, CLIENT="app", DIRECTORY=client)
        step(6, first, **voters_up(3))
    first.wait(lambda: is_served(client), "served the client")
    assert not is_served(stolen) and (client / "ca.crt").read_text().count("BEGIN") == 1


@pytest.mark.long
def test_reboots_and_resizing(group):
    nodes = group.form(3)
    first, second, third = nodes
    with runbook("reboot", "Reboot a voter") as step:
        for node in nodes:
            before = node.process.pid, node.member_id()
            step(1, node)
            step(2, node, shows=READY)
            assert node.process.pid != before[0] and node.member_id() == before[1]
    with runbook("reboot", "Work on a voter without a reboot") as step:
        step(1, first)
        assert holders(group) == {"node1": "maintenance"}
        step(3, first)
        step(1, second)
    with runbook("reboot", "The turn is not given back") as step:
        step(1, third, shows="node2 holds the turn")
        step(2, second)
    first.wait(lambda: not holders(group), "saw the turn free")

    with runbook("resize", "Add voters") as step:
        step(1, first, **voters_up(3))
        reconfigure(group, nodes, Cluster={"Size": 5})
        for node in (added := [group.add().start(), group.add().start()]):
            step(2, node, shows=READY)
        for node in nodes:
            step(3, node, shows="5 of 5")
    with runbook("resize", "Remove voters") as step:
        reconfigure(group, nodes, Cluster={"Size": 3})
        for node in nodes:
            step(1, node, shows=READY)
        for node in added:
            step(2, node)
            node.kill()
        step(3, first, **voters_up(3))
    assert_one_cluster(group, nodes)

    old_id = first.cluster_id()
    for node in nodes:
        node.kill()
    with runbook("resize", "End a cluster") as step:
        step(2, group.add(), STORE=f"file://{group.store}")
    assert group.add().start().wait_ready().cluster_id() != old_id


@pytest.mark.long
@pytest.mark.parametrize("in_place", [True, False])
def test_upgrades(group, in_place):
    newer = Path(OLDEST).parent.with_name("etcd-3.5") / "etcd"
    nodes = group.form(3)
    write(first := nodes[0], "kept", "yes")
    with runbook("upgrade", "Before you begin") as step:
        step(1, first, shows=r"(.* 3\.4\..*\n){3}")
        step(2, first, shows="restores")

    if in_place:
        reconfigure(group, nodes, Etcd={"Binary": newer})
        with runbook("upgrade", "Upgrade in place") as step:
            step(2, first)
            step(3, first, shows=r"(.* 3\.5\..*\n){3}")
        with runbook("upgrade", "Upgrade muster") as step:
            step(1, first, shows=READY)
    else:
        group.configure(Etcd={"Binary": newer})
        with runbook("upgrade", "Replace the VMs") as step:
            for old in nodes:
                step(1, group.add().start(), shows=READY)
                step(2, old)
                old.kill()
        nodes = group.nodes[3:]
    assert read(nodes[0], "kept") == "yes"
    assert_one_cluster(group, nodes)


@pytest.mark.long
def test_new_ids_wrong_data_and_a_lost_store(group):
    group.configure(Etcd={"Binary": NEWEST})
    use_vault(group)
    nodes = group.form(3)
    write(first := nodes[0], "value", "right")
    ids = [node.member_id() for node in nodes]

    group.configure(Cluster={"TakeoverAfter": "20s"})
    for node in nodes:
        node.kill()
        node.name += "new"
    for node in [node.start() for node in nodes]:
        assert "muster adopt" in node.wait_failed()
    with runbook("quorum-lost", "The VMs or disks have new ids") as step:
        for node in nodes[:2]:
            step(1, node)
        for node in nodes[:2]:
            step(2, node, shows=READY)
    assert [node.member_id() for node in nodes[:2]] == ids[:2]

    good = snapshot(first)
    write(first, "value", "wrong")
    with runbook("everything-lost", "The data is wrong") as step:
        step(1, first, shows=re.escape(good))
        for node in nodes:
            step(2, node)
        step(3, first, SNAPSHOT=good)
        for node in nodes:
            step(4, node, shows=READY)
    assert [read(node, "value") for node in nodes] == ["right"] * 3

    snapshot(first)
    destroy_everything(group)
    with runbook("everything-lost", "The store is gone too") as step:
        step(1, first, BACKUPS=f"file://{group.directory}/vault", shows=re.escape(good))
        settings = dict(FENCE.findall(sections(ROOT / "docs/runbooks/everything-lost.md")["The store is gone too"]))
        group.configure(Etcd={"RestoreFrom": re.search("RestoreFrom=(.*)", settings["ini"])[1]})
        step(3, fresh := group.add().start(), shows=READY)
    assert read(fresh, "value") == "right"

    fresh.kill()
    group.configure(Etcd={"RestoreFrom": None})
    with runbook("everything-lost", "Start again without the data") as step:
        step(1, empty := group.add().start())
        step(2, empty, shows=READY)
    assert empty.read("value") == ""


@pytest.mark.long
def test_a_certificate_that_cannot_be_renewed(group):
    ca = Authority(group.directory / "pki")
    group.configure(Cluster={"Size": 1, "CertificateLifetime": "3min"},
                    Etcd={"CAFile": ca.certificate, "CAKeyFile": ca.key})
    node, = group.form(1)
    expiry = node.status()["cluster"]["certificate_expires"]
    hidden = Path(ca.key).rename(group.directory / "hidden")
    with runbook("certificate-expiring", "Renew it") as step:
        step(1, node, status=None, shows=f"certificate .*{re.escape(str(ca.key))}")
        hidden.rename(ca.key)
        node.wait(lambda: node.status()["cluster"]["certificate_expires"] > expiry, "renewed")
        step(3, node, shows=r"CERTIFICATE.*\n.*\d{4}-\d\d-\d\d")
