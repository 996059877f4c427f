"""A reply that is cut short or garbled, with framing that does not show it, is asked for again."""

import contextlib
import json
import uuid

import pytest

from lab.clouds import faults
from lab.clouds.aws import Cloud
from lab.clouds.azure import AzureCloud, ScaleSet
from lab.clouds.azure.nodes import blob_driver
from lab.clouds.gce import Gcp
from lab.clouds.hetzner import Hetzner
from lab.clouds.openstack import OpenStack
from lab.drivers import FleetDriver, StoreDriver
from lab.local.aws import aws_nodes, webhook

SPOILS = {
    "half": lambda body: body[:len(body) // 2],
    "all but a byte": lambda body: body[:-1],
    "empty": lambda body: b"",
    "garbled": lambda body: body[:len(body) // 2] + b"\x01<\xff" + body[len(body) // 2:],
}


@pytest.fixture(params=SPOILS)
def spoil(request):
    return faults.spoil_first_replies(SPOILS[request.param])


def settled(call):
    """The first answer that is not "could not tell"."""
    for _ in range(30):
        if (reply := call()).outcome != "unknown":
            break
    return reply


@pytest.mark.parametrize("kind", [Cloud, AzureCloud, Gcp, Hetzner, OpenStack], ids=lambda kind: kind.platform)
def test_a_boot_gets_the_whole_id_and_user_data(tmp_path, kind, spoil):
    with kind() as cloud, Cloud() as receiver, aws_nodes(tmp_path, cloud) as add_node:
        cloud.inject(spoil, times=None)
        node = add_node("#muster\n" + "# padding\n" * 20 + webhook(receiver).rstrip(), address="192.0.2.77")
        assert node.start().wait_signal_step()["state"] == "done"
        assert [(each.node, each.status, each.target) for each in receiver.signals] == [
            (node.vm.id, "success", "signal")]
        assert json.loads((node.runtime / "node.json").read_text())["platform_address"] in ("192.0.2.77", None)


def aws_group(cloud):
    cloud.ec2.page_size = 2
    vms, group = [cloud.add_instance() for _ in range(3)], cloud.autoscaling.create_group("voters")
    for vm in vms:
        group.launch(vm)
    return vms, "i-00000000"


def azure_group(cloud):
    scale_set = ScaleSet("voters")
    return [cloud.add_instance(scale_set=scale_set) for _ in range(3)], str(uuid.UUID(int=1))


def gce_group(cloud):
    cloud.page_size = 2
    return [cloud.add_instance(group="zones/us-central1-a/instanceGroupManagers/voters") for _ in range(3)], "1"


def hetzner_group(cloud):
    return [cloud.add_instance(group=1) for _ in range(3)], "1"


@pytest.mark.parametrize("kind, make", [(Cloud, aws_group), (AzureCloud, azure_group), (Gcp, gce_group),
                                        (Hetzner, hetzner_group)], ids=["aws", "azure", "gce", "hetzner"])
def test_a_listing_of_vms_is_whole(kind, make, spoil):
    with kind() as cloud:
        vms, deleted = make(cloud)
        running = {vm.id: "running" for vm in vms}
        cloud.inject(spoil, times=None)
        with FleetDriver(cloud.endpoints(vms[0]), platform=cloud.platform) as fleet:
            assert settled(lambda: fleet.discover("group")).states == running
            assert settled(lambda: fleet.look_up(*running, deleted)).states == {**running, deleted: "absent"}


@pytest.mark.parametrize("kind", [Cloud, Gcp], ids=["aws", "gce"])
def test_a_notice_is_not_called_off(kind, spoil):
    with kind() as cloud:
        [vm, *_], _ = (aws_group if kind is Cloud else gce_group)(cloud)
        vm.target_state, vm.preempted = "Terminated", True
        cloud.inject(spoil, times=None)
        with FleetDriver(cloud.endpoints(vm), platform=cloud.platform) as fleet:
            assert settled(lambda: fleet.call(op="notice")).outcome == "yes"


@pytest.fixture(params=[Cloud, AzureCloud, Gcp], ids=["s3", "azblob", "gs"])
def store(request):
    with contextlib.ExitStack() as stack:
        cloud = stack.enter_context(request.param())
        vm = cloud.add_instance()
        config = f"[Node]\nPlatform={cloud.platform}\n{cloud.endpoints(vm)}"
        if cloud.platform == "azure":
            cloud.blob.create_container("muster")
            driver = blob_driver(cloud, vm)
        elif cloud.platform == "gce":
            cloud.storage.create_bucket("acme")
            cloud.page_size, driver = 2, StoreDriver("gs://acme/prod", config)
        else:
            cloud.s3.create_bucket("acme").page_size, driver = 2, StoreDriver("s3://acme/prod", config)
        driver.cloud, driver.vm = cloud, vm
        yield stack.enter_context(driver)


def test_a_listing_of_a_store_is_whole(store, spoil):
    names = [f"{number}.json" for number in range(5)]
    for name in names:
        store.put(f"secrets/voters/{name}", "{}")
    store.cloud.inject(spoil, times=None)
    assert settled(lambda: store.list("secrets/voters")).names == names
    assert settled(lambda: store.get("formed.json")).outcome == "absent"


def test_a_stores_denial_is_told_from_an_outage(store):
    for fault in (faults.reply(503), faults.reply(403, "<html>Blocked"), faults.drop()):
        store.cloud.inject(fault, when=lambda request: "secrets" in request.target)
        reply = store.list("secrets/voters")
        assert reply.outcome == "unknown" and not reply.denied

    if store.cloud.platform == "aws":
        store.cloud.s3.buckets["acme"].listable = False
    else:
        (store.vm.identities[0] if store.cloud.platform == "azure" else store.vm).grants = []
    assert store.list("secrets/voters").denied
