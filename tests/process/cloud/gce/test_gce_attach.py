"""Attach=yes against the stand-in's GCE, turn by turn, with the permissions that the manual lists."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.clouds.aws import faults
from lab.drivers import ROOT, Driver
from lab.clouds.gce import Disk, Gcp, Grant
from lab.local import render

POOL, LABELS = "gce:tag:pool=etcd", {"pool": "etcd"}


@pytest.fixture
def cloud():
    with Gcp() as cloud:
        yield cloud
        assert cloud.denials == []


@pytest.fixture
def machine(cloud, tmp_path):
    """Gives a VM, whose turn() makes one turn."""
    row = re.search(r"^\| `Attach=yes` \|.*", (ROOT / "docs/how-to/gce.md").read_text(), re.MULTILINE)[0]

    with contextlib.ExitStack() as stack:
        def add(device=POOL, logs=None):
            vm = cloud.add_instance(grants=[Grant(re.findall(r"`(compute\.[\w.]+)`", row))])
            config = render({"Node": {"Platform": "gce"},
                             "Volume data": {"Device": device, "Where": "/srv/data", "Attach": "yes"},
                             "Volume logs": logs and {"Device": logs, "Where": "/srv/logs"}})
            (tmp_path / vm.id).mkdir()
            directories = dict.fromkeys(("RUNTIME_DIRECTORY", "STATE_DIRECTORY"), str(tmp_path / vm.id))
            driver = stack.enter_context(Driver("attach", config + cloud.endpoints(vm), environment=directories))
            vm.turn = lambda seconds=1: driver.call(volume="data", seconds=seconds)
            return vm

        yield add


def settle(vm):
    return next(reply for reply in (vm.turn() for _ in range(100)) if reply.action == "keep")


def attachments(cloud):
    return [request for request in cloud.requests if request.path.endswith("/attachDisk")]


@pytest.mark.parametrize("zones", [("us-central1-a",), ("us-central1-b", "us-central1-a")])
def test_a_disk_is_attached_under_its_own_name(cloud, machine, zones):
    cloud.compute.add_disk(Disk("data", ("us-central1-c",)))
    disk, vm = cloud.compute.add_disk(Disk("data", zones)), machine("gce:data")
    cloud.compute.unreachable, cloud.compute.attach_polls = ["zones/us-central1-f"], 1
    assert [vm.turn().action for _ in range(2)] == ["attach", "keep"]
    assert disk.holder is vm and disk.device_name == "data"


def test_vms_that_race_for_a_pool_get_one_disk_each(cloud, machine):
    disks = [cloud.compute.add_disk(Disk(f"etcd-{n}", labels=LABELS)) for n in range(4)]
    cloud.compute.attach_polls = 1
    vms = [machine() for _ in disks]
    with ThreadPoolExecutor(len(vms)) as pool:
        chosen = [reply.chosen for reply in pool.map(settle, vms)]
    assert dict(zip((vm.id for vm in vms), chosen)) == {disk.holder.id: f"gce:{disk.name}" for disk in disks}


def test_an_operation_is_followed_through_faults_and_not_begun_again(cloud, machine):
    cloud.compute.add_disk(Disk("one", labels=LABELS))
    cloud.compute.add_disk(Disk("two", labels=LABELS))
    cloud.inject(faults.reply(503), path="/operations/", times=3)
    settle(machine())
    assert len(attachments(cloud)) == 1


def test_an_operation_that_fails_is_reported(cloud, machine):
    disk, rival = cloud.compute.add_disk(Disk("data")), cloud.add_instance()
    cloud.inject(faults.after(lambda _: setattr(disk, "holder", rival)), path="attachDisk")
    assert "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE" in machine("gce:data").turn().reason


def test_a_disk_is_never_taken_from_a_vm_that_exists(cloud, machine):
    holder, vm = cloud.add_instance(state="stopped"), machine()
    disk = cloud.compute.add_disk(Disk("data", labels=LABELS, holder=holder, device_name="data"))
    for _ in range(3):
        assert f"attached to {holder.name}" in vm.turn(3600).reason
    cloud.compute.delete(holder)
    settle(vm)
    assert disk.holder is vm


def test_neither_the_boot_disk_nor_a_name_that_another_disk_has_here_is_chosen(cloud, machine):
    vm = machine()
    cloud.compute.add_disk(Disk("root", labels=LABELS, holder=vm, device_name="root", boot=True))
    cloud.compute.add_disk(Disk("scratch", holder=vm, device_name="data"))
    cloud.compute.add_disk(Disk("data", labels=LABELS))
    reply = vm.turn()
    assert (reply.action, reply.chosen, attachments(cloud)) == ("wait", None, [])


@pytest.mark.parametrize("name", ["logs", "prod-logs"])
def test_a_pool_leaves_a_disk_to_the_section_that_names_its_device(cloud, machine, name):
    vm = machine(logs="gce:logs")
    cloud.compute.add_disk(Disk(name, labels=LABELS, holder=vm, device_name="logs"))
    cloud.compute.add_disk(Disk("free", labels=LABELS))
    assert settle(vm).chosen == "gce:free"


@pytest.mark.parametrize("disks, cause", [
    ([{"zones": ("us-central1-b",)}], "is in zone us-central1-b"),
    ([{"access_mode": "READ_WRITE_MANY"}], "several VMs at once"),
    ([{"device_name": "persistent-disk-1"}], "use Device=gce:persistent-disk-1"),
    ([{}, {"zones": ("us-central1-a", "us-central1-b")}], "both a zonal and a regional disk"),
])
def test_a_disk_that_cannot_serve_is_refused(cloud, machine, disks, cause):
    vm = machine("gce:data")
    for fields in disks:
        cloud.compute.add_disk(Disk("data", holder=vm if "device_name" in fields else None, **fields))
    reply = vm.turn()
    assert reply.action == "refuse" and cause in reply.reason and attachments(cloud) == []
