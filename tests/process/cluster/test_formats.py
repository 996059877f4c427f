"""This version opens what every earlier one wrote, and leaves alone what a later one did."""

import json
import shutil

import pytest

from lab.clouds.aws import Cloud
from lab.local.fixtures import FIXTURES, INSTANCE, add_voter, edit, restore
from lab.local.aws import aws_nodes

VERSIONS = sorted(path for path in FIXTURES.iterdir() if path.is_dir())
each_version = pytest.mark.parametrize("fixture", VERSIONS, ids=lambda path: path.name)
TOO_NEW = "has format 99, and this muster reads up to"


def read(path):
    return json.loads(path.read_text())


def contents(*directories):
    return {path: path.read_bytes() for each in directories for path in each.rglob("[!.]*") if path.is_file()}


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    """How muster names this machine, and the disk that the tests use."""
    with Cloud() as cloud, aws_nodes(tmp_path_factory.mktemp("fresh"), cloud) as add:
        node = add_voter(add).start().wait_ready()
        return read(node.state / "node.json")["machine"], read(node.data / "muster/stamp.json")["volume"]


@pytest.fixture
def add(cloud, tmp_path):
    with aws_nodes(tmp_path, cloud) as add:
        yield add


@pytest.fixture
def node(add, here, fixture):
    node = add_voter(add)
    restore(fixture, node, *here)
    return node


def test_this_version_has_fixtures(group):
    assert FIXTURES / group.add().muster("--version").stdout.split()[1] in VERSIONS


@each_version
def test_a_member_starts_from_its_records_alone_and_does_not_signal_again(cloud, node, fixture):
    cloud.down("imds")
    shutil.rmtree(node.group.store)
    node.start().wait_ready()

    stamp = read(fixture / "data/muster/stamp.json")
    assert (node.status()["node"], node.cluster_id(), node.member_id()) == (
        INSTANCE, stamp["cluster_id"], stamp["member_id"])
    assert node.etcdctl("get", "kept", "--print-value-only") == "yes\n"
    assert cloud.signals == [] and node.set_aside() == []


@each_version
def test_a_new_node_joins_by_the_roster_and_secrets_and_unknown_fields_survive(add, node, fixture):
    before = read(fixture / "store/roster.json")
    edit(node.group.store / "roster.json", later={"a": [1.5, None]}, voters=[{**before["voters"][0], "zone": "é"}])
    node.start().wait_ready()
    joiner = add_voter(add, "i-00000002").start().wait_ready()

    assert joiner.cluster_id() == before["cluster_id"]
    assert (joiner.data / "muster/ca.crt").read_text() == (fixture / "data/muster/ca.crt").read_text()
    after = node.group.roster()
    assert after["revision"] > before["revision"] and after["later"] == {"a": [1.5, None]}
    assert [(voter["node"], voter.get("zone")) for voter in after["voters"]] == [(INSTANCE, "é"), (joiner.name, None)]


@each_version
def test_status_reads_the_records_of_an_agent_that_still_runs_after_an_upgrade(node, fixture):
    shutil.copytree(fixture / "run", node.runtime)
    status = node.status()
    assert (status["state"], status["node"]) == ("ready", INSTANCE)
    assert status["cluster"]["cluster_id"] == read(fixture / "store/roster.json")["cluster_id"]


@pytest.mark.parametrize("fixture", VERSIONS[-1:], ids=["newest"])
class TestNewerFormat:
    @pytest.mark.parametrize("pattern", ["roster.json", "secrets/voters/*.json"])
    def test_in_the_store_stops_a_new_node_without_a_write(self, add, node, pattern):
        [path] = node.group.store.glob(pattern)
        edit(path, format=99)
        before = contents(node.group.store)

        joiner = add_voter(add, "i-00000002").start()
        assert TOO_NEW in joiner.wait_failed() and path.name in joiner.step("cluster")["detail"]
        assert contents(node.group.store) == before and not (joiner.data / "member").exists()

    def test_of_the_roster_leaves_a_member_running_and_is_not_written_over(self, node):
        edit(node.group.store / "roster.json", format=99)
        before = contents(node.group.store)
        node.start().wait_ready().wait_log(TOO_NEW)

        forgetting = node.muster("forget", "--yes")
        assert forgetting.returncode == 1 and TOO_NEW in forgetting.stderr
        assert contents(node.group.store) == before

    @pytest.mark.parametrize("name", ["stamp.json", "secrets.json"])
    def test_beside_the_data_keeps_the_engine_off_it(self, node, name):
        edit(node.data / "muster" / name, format=99)
        before = contents(node.data)
        assert TOO_NEW in node.start().wait_failed()
        assert contents(node.data).items() >= before.items()
        assert {path.name for path in contents(node.data).keys() - before.keys()} <= {"roster.json"}

    def test_of_the_verdict_sends_no_second_one(self, cloud, node):
        edit(node.state / "verdict.json", format=99)
        before = read(node.state / "verdict.json")
        assert TOO_NEW in node.start().wait_failed("signal")
        assert read(node.state / "verdict.json") == before and cloud.signals == []
