"""Attach=yes on the stand-in Azure under the shipped roles, turn by turn, with a clock that the test moves."""

import contextlib
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.clouds.azure import AzureCloud, Deployment
from lab.clouds.azure.disks import misbehave
from lab.clouds.azure.nodes import config_of
from lab.clouds.aws import faults
from lab.drivers import Driver
from lab.local import render
from lab.wait import until

POOL, TAGS = "azure:tag:pool=etcd", {"Pool": "etcd"}


@pytest.fixture
def cloud():
    with AzureCloud() as cloud:
        yield cloud
    assert cloud.impatient() == []


class Machine:
    """Has a process for each volume, as the agent does."""

    def __init__(self, stack, directory, cloud, vm, devices):
        self.vm, self.stack, self.drivers = vm, stack, {}
        self.config = config_of(cloud, vm) + render({
            f"Volume {name}": {"Device": device, "Where": f"/srv/{name}", "Attach": "no" if "lun" in device else "yes"}
            for name, device in devices.items()})
        self.environment = {"RUNTIME_DIRECTORY": str(directory), "STATE_DIRECTORY": str(directory)}
        directory.mkdir()

    def driver(self, volume="data"):
        if volume not in self.drivers:
            self.drivers[volume] = self.stack.enter_context(Driver("attach", self.config, environment=self.environment))
        return self.drivers[volume]

    def turn(self, seconds=1, volume="data"):
        return self.driver(volume).call(volume=volume, seconds=seconds)

    def settle(self, volume="data"):
        """Returns the LUN at which the agent would look for the disk."""
        def placed():
            turn = self.turn(volume=volume)
            assert turn.action != "refuse", turn.reason
            return turn.place
        return int(until(placed, f"{volume} to be attached", longest_pause=0.1).removeprefix("azure:lun"))


@pytest.fixture
def machine(cloud, tmp_path):
    with contextlib.ExitStack() as stack:
        def add(mode="Flexible", allow_attach=True, **devices):
            vm = Deployment(cloud, mode, allow_attach).launch()
            return Machine(stack, tmp_path / vm.id, cloud, vm, devices or {"data": "azure:disk:DATA"})

        yield add


def posts(cloud):
    return [request for request in cloud.requests_to("arm") if request.method == "POST"]


@pytest.mark.parametrize("mode", ["Flexible", pytest.param("Uniform", marks=pytest.mark.long)])
def test_five_disks_are_attached_and_detached_at_once_through_a_failing_api(cloud, machine, mode):
    names = [cloud.disks.create(f"disk{number}").name for number in range(5)]
    node = machine(mode, fixed="azure:lun1", **{name: f"azure:disk:{name}" for name in names})

    def settle_all():
        rules = misbehave(cloud)
        with ThreadPoolExecutor(5) as pool:
            luns = dict(zip(names, pool.map(node.settle, names)))
        assert luns == cloud.disks.luns(node.vm) and sorted(luns.values()) == [0, 2, 3, 4, 5]
        assert all(rule.hits for rule in rules) and not any(cloud.disks.failures.values())

    settle_all()
    cloud.disks.failures["detach"] = ["InternalOperationError", None] * 3 + ["OperationPreempted"]
    cloud.disks.begin(node.vm, detach=cloud.disks.all)
    settle_all()
    assert cloud.disks.overlaps == cloud.denials == []
    assert not any(b"Force" in request.body for request in posts(cloud))


@pytest.mark.parametrize("mode, monitor", [("Flexible", "Location"), ("Uniform", "Azure-AsyncOperation")])
def test_an_operation_is_followed_to_its_end_and_its_failure_is_told(cloud, machine, mode, monitor):
    cloud.disks.create("data")
    cloud.disks.monitor, cloud.disks.duration, cloud.disks.failures["attach"] = monitor, 0.3, ["DiskServiceError"]
    node = machine(mode)
    failed = node.turn()
    assert failed.action == "wait" and "DiskServiceError" in failed.reason

    until(lambda: node.turn().action == "attach", "a second try")
    assert cloud.disks.luns(node.vm) == {"data": 0} and cloud.denials == []


def test_a_lun_that_is_taken_meanwhile_is_given_up(cloud, machine):
    node = machine()
    cloud.disks.create("data")
    cloud.inject(faults.before(lambda _: cloud.disks.create("rival", node.vm, lun=0)), method="POST")
    assert node.settle() == 1
    assert cloud.disks.luns(node.vm) == {"rival": 0, "data": 1}


def test_a_new_process_waits_for_the_operation_of_one_that_was_killed(cloud, machine):
    node = machine(data="azure:disk:data", logs="azure:disk:logs")
    for name in ("data", "logs"):
        cloud.disks.create(name)
    cloud.disks.duration = math.inf
    node.driver().send(volume="data", seconds=1)
    cloud.wait_for(lambda: cloud.disks.operations)
    killed = node.drivers.pop("data").process
    killed.kill()
    killed.wait()

    waiting = node.turn(60)
    assert (waiting.action, waiting.place) == ("keep", "") and "being attached" in waiting.reason
    assert "waiting for the operation" in node.turn(60, "logs").reason
    assert len(posts(cloud)) == 1
    cloud.disks.operations[0].due = cloud.disks.duration = 0
    assert (node.settle(), node.settle("logs")) == (0, 1)


def test_a_pause_asked_of_one_volume_holds_for_all(cloud, machine):
    node = machine(data="azure:disk:data", logs="azure:disk:logs")
    cloud.inject(cloud.throttle(120), service="arm")
    assert "HTTP 429" in node.turn().reason
    assert "Retry-After" in node.turn(volume="logs").reason
    assert len(cloud.requests_to("arm")) == 1


def test_vms_that_race_for_a_pool_get_one_data_disk_each(cloud, machine):
    nodes = [machine(data=POOL) for _ in range(3)]
    cloud.disks.create("os", tags=TAGS, properties={"osType": "Linux"})
    cloud.disks.create("far", tags=TAGS, zone="2")
    cloud.disks.create("other", tags={"pool": "ETCD"})
    wanted = [cloud.disks.create("a", tags=TAGS), cloud.disks.create("b", tags=TAGS),
              cloud.disks.create("everywhere", tags=TAGS, zone=None, sku="Premium_ZRS")]
    cloud.disks.duration = 0.2
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Machine.settle, nodes))
    assert sorted(name for node in nodes for name in cloud.disks.luns(node.vm)) == [disk.name for disk in wanted]


def test_a_pool_leaves_a_disk_to_the_section_that_names_its_lun(cloud, machine):
    node = machine(data=POOL, logs="azure:lun0")
    cloud.disks.create("logs", node.vm, lun=0, tags=TAGS)
    cloud.disks.create("free", tags=TAGS)
    assert node.settle() == cloud.disks.luns(node.vm).get("free")


def test_a_disk_is_taken_from_no_vm_but_waited_for_until_azure_frees_it(cloud, machine):
    node, holder = machine(), cloud.add_instance(state="deallocated")
    disk = cloud.disks.create("data", holder)
    assert all(f"attached to VM {holder.name}" in node.turn(3600).reason for _ in range(3))
    assert posts(cloud) == []

    holder.state = "deleting"
    assert [node.turn(3600).action for _ in range(3)] == ["wait"] * 3 and posts(cloud) == []

    holder.state, disk.holder = "terminated", None
    cloud.disks.entries.clear()
    assert node.settle() == 0 and cloud.disks.luns(holder) == {} and cloud.denials == []


@pytest.mark.parametrize("fields, cause", [
    ({"zone": "3"}, "is in zone 3 of westeurope"),
    ({"properties": {"maxShares": 2}}, "several VMs at once"),
    ({"name": "mistyped"}, "lists no disk azure:disk:DATA"),
])
def test_a_disk_that_cannot_be_had_is_refused(cloud, machine, fields, cause):
    cloud.disks.create(**{"name": "data", **fields})
    node = machine()
    node.turn()
    turn = node.turn(120)
    assert turn.action == "refuse" and cause in turn.reason and posts(cloud) == []


def test_a_full_vm_is_refused(cloud, machine):
    cloud.disks.create("data")
    cloud.inject(faults.reply(409, '{"error": {"code": "OperationNotAllowed", "message": "The maximum number of data '
                                   'disks allowed to be attached to a VM of this size is 4."}}'), method="POST")
    turn = machine().turn()
    assert turn.action == "refuse" and "of this size is 4" in turn.reason


def test_attaching_is_not_granted_unless_asked_for(cloud, machine):
    assert "Microsoft.Compute/disks/read on /subscriptions/" in machine(allow_attach=False).turn().reason


def test_the_token_is_not_sent_to_an_operation_on_another_host(cloud, machine):
    cloud.disks.create("data")
    with AzureCloud() as other:
        headers = {"Azure-AsyncOperation": f"{other.url}/subscriptions/x", "Retry-After": "0"}
        cloud.inject(faults.reply(202, "", headers), method="POST")
        assert "link leads to" in machine().turn().reason
        assert other.requests == []
