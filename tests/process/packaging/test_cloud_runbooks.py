"""The runbooks of the manual's pages for the clouds, under each deployment's user data, roles and repairs."""

import pytest

from lab.clouds.aws import Cloud
from lab.clouds.aws.upkeep import AwsUpkeep
from lab.clouds.azure import AzureCloud
from lab.clouds.azure.upkeep import AzureUpkeep
from lab.clouds.gce import Gcp
from lab.clouds.gce.upkeep import GceUpkeep
from lab.local.aws import AwsNode
from lab.local.backups import snapshot, succeed, wait_in_successor
from lab.local.checks import assert_one_cluster
from lab.local.scaling import writing_client

pytestmark = pytest.mark.long

CLOUDS = {"aws": (Cloud, AwsUpkeep), "azure": (AzureCloud, AzureUpkeep), "gce": (Gcp, GceUpkeep)}


@pytest.fixture(params=CLOUDS)
def voters(request, tmp_path, engine):
    """Three, which hold the key `kept`."""
    make_cloud, make_voters = CLOUDS[request.param]
    with make_cloud() as cloud, make_voters(tmp_path, cloud, engine) as voters:
        for node in voters.fill():
            node.wait_ready()
        voters.vms()[0].write("kept", "yes")
        yield voters


def assert_whole(voters):
    """The cloud also leaves it so."""
    nodes = [node.wait_ready() for node in voters.vms()]
    assert len(nodes) == 3 and nodes[0].read("kept") == "yes"
    assert_one_cluster(voters, nodes)
    voters.pass_time()
    assert voters.vms() == nodes


def untouched(voters, nodes):
    """Lets time pass, and says whether these were neither replaced nor restarted."""
    processes = [node.process for node in nodes]
    voters.pass_time()
    return [node.process for node in nodes if node in voters.vms()] == processes


def test_a_restore_of_older_data(voters):
    first, *others = nodes = voters.vms()
    url, old_id = snapshot(first), first.cluster_id()
    first.write("kept", "spoilt")

    voters.repairs = False
    for node in nodes:
        node.stop()
    assert untouched(voters, nodes)
    succeed(first, "restore", url, "--yes")
    wait_in_successor([first.start()], old_id)
    wait_in_successor([node.start() for node in others], old_id)
    voters.repairs = True
    assert_whole(voters)


def test_a_lost_quorum_leaves_the_survivor_alone_until_it_is_restored(voters):
    survivor, *lost = voters.vms()
    old_id = survivor.cluster_id()
    for node in lost:
        voters.lose(node)
    for node in voters.fill():
        node.wait_failed()
    assert untouched(voters, [survivor])

    succeed(survivor, "restore", "--yes")
    wait_in_successor([survivor], old_id)
    for node in voters.vms()[1:]:
        voters.retry(node)
    assert_whole(voters)


def test_a_new_vm_stays_for_the_restore_after_every_voter_is_lost(voters):
    old_id = voters.vms()[0].cluster_id()
    snapshot(voters.vms()[0])
    for node in voters.vms():
        voters.lose(node)
    chosen, *others = voters.fill()
    chosen.wait_failed()
    voters.keep(chosen)
    assert untouched(voters, [chosen])

    succeed(chosen, "restore", "--yes")
    wait_in_successor([chosen], old_id)
    chosen.reboot().wait_signal_step()  # for `muster up`; it sends a failure that was held back
    for node in others:
        voters.retry(node)
    voters.repairs = True
    assert_whole(voters)
    assert chosen in voters.vms()


def test_every_vm_is_stopped_overnight(voters):
    nodes, cluster_id = voters.vms(), voters.vms()[0].cluster_id()
    voters.repairs = False
    for node in nodes:
        voters.power_off(node)
    assert untouched(voters, nodes)

    for node in nodes:
        voters.power_on(node)
    voters.repairs = True
    assert_whole(voters)
    assert nodes[0].cluster_id() == cluster_id


def test_a_scheduler_that_stops_every_vm_without_suspending_repairs_loses_nothing(voters):
    cluster_id = voters.vms()[0].cluster_id()
    for node in voters.vms():
        voters.stop_through_api(node)
    voters.pass_time()
    assert_whole(voters)
    assert [(node.cluster_id(), node.set_aside()) for node in voters.vms()] == [(cluster_id, [])] * 3


def test_a_roll_with_a_bad_image_stops_at_the_first_vm_and_a_good_one_then_passes(voters):
    old, cluster_id = voters.vms(), voters.vms()[0].cluster_id()
    with writing_client(voters):
        assert not voters.roll(voters.engine.with_unknown_setting("no-such-flag"))
        assert set(old[1:]) <= set(voters.vms())
        assert_whole(voters)
        assert voters.roll({})
        assert_whole(voters)
    assert not set(old) & set(voters.vms()) and voters.vms()[0].cluster_id() == cluster_id


@pytest.mark.parametrize("engine", ["swarm", "nomad"])
def test_a_worker_joins_with_its_own_role(voters):
    """The fixture objects to any call that a role denies."""
    deployment = voters.deployment
    user_data = deployment.user_data["worker"] if isinstance(voters, AwsUpkeep) else deployment.user_data_of("worker")
    vm = deployment.launch("worker", address=voters.address(100), user_data=voters.adapt(user_data))
    worker = AwsNode(voters, vm, "")
    worker.launcher = voters.engine.client_launcher
    assert voters.boot(worker).wait_ready().status()["cluster"]["role"] == "worker"
    worker.wait_signal_step()
