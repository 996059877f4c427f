"""What each stand-in cloud says of one of the machine's disks: whether it may be noise, and its id."""

from lab.clouds.aws import faults
from lab.clouds.azure import AzureCloud
from lab.clouds.azure.disks import Entry, ManagedDisk
from lab.clouds.azure.nodes import config_of
from lab.clouds.gce import Disk, Gcp
from lab.drivers import Driver


def ask(config, question, name="nvme1n1", **disk):
    with Driver("disk", config) as driver:
        return driver.call(ask=question, name=name, **disk)


def test_noise_is_blank_on_ebs_unless_ec2_says_that_the_volume_cannot_be_new(cloud):
    vm = cloud.add_instance()
    config = "[Node]\nPlatform=aws\n" + cloud.endpoints(vm)
    new, plain, restored = (cloud.ebs.create_volume(holder=vm.id, **fields) for fields in (
        {"encrypted": True, "device": "/dev/sdf"}, {"device": "/dev/sdg"},
        {"encrypted": True, "snapshot": "snap-0123", "device": "/dev/sdh"}))

    for volume, on_xen, outcome, words in [(new, "xvdf", "yes", ""), (plain, "xvdg", "refused", "not encrypted"),
                                           (restored, "xvdh", "refused", "came from snap-0123")]:
        for answer in ask(config, "noise", serial=volume.serial), ask(config, "noise", on_xen):
            assert answer.outcome == outcome and words in answer.reason
        assert ask(config, "id", on_xen).id == f"serial:{volume.serial}"
    assert ask(config, "noise", model="Amazon EC2 NVMe Instance Storage").outcome == "yes"
    assert ask(config, "noise", serial="other").outcome == "no"

    for status, code, outcome in (503, "RequestLimitExceeded", "unknown"), (403, "UnauthorizedOperation", "yes"):
        cloud.inject(faults.reply(status, f"<Response><Errors><Error><Code>{code}</Code></Error></Errors></Response>"),
                     when=lambda request: request.form.get("Action") == "DescribeVolumes", times=1)
        assert ask(config, "noise", serial=new.serial).outcome == outcome


def test_an_azure_disk_keeps_its_id_at_another_lun_of_another_vm():
    with AzureCloud() as cloud:
        data, copy = ManagedDisk("Data"), ManagedDisk("copy")

        def id_at(lun, disk):
            vm = cloud.add_instance()
            if disk:
                cloud.disks.entries += [Entry(vm, ManagedDisk("other"), 9, plugged=True),
                                        Entry(vm, disk, lun, plugged=True)]
            return ask(config_of(cloud, vm), "id", model="MSFT NVMe Accelerator v1.0", nsid=lun + 2).id

        assert id_at(0, data).startswith("azure:data@") and id_at(0, data) == id_at(3, data) != id_at(0, copy)
        assert id_at(0, None) is None


def test_a_gce_disk_goes_by_its_number_and_has_no_id_when_the_api_refuses():
    with Gcp() as cloud:
        allowed, denied = cloud.add_instance(), cloud.add_instance(grants=[])
        cloud.compute.add_disk(Disk("data-1", zones=("us-central1-b",)))
        data = cloud.compute.add_disk(Disk("data-1", holder=allowed, device_name="data"))

        def id_on(vm, name="data"):
            return ask("[Node]\nPlatform=gce\n" + cloud.endpoints(vm), "id", "sdb", vendor="Google",
                       model="PersistentDisk", serial=name).id

        assert id_on(allowed) == f"gce:{data.id}" and id_on(allowed, "unknown") is None
        data.holder = denied
        assert id_on(denied) is None


def test_the_number_of_local_ssds_comes_from_gces_metadata_server_and_only_on_gce():
    with Gcp() as cloud:
        endpoints = cloud.endpoints(cloud.add_instance(local_ssds=8))
        assert ask("[Node]\nPlatform=gce\n" + endpoints, "count", "gce:local-ssd").count == 8
        asked = len(cloud.requests)
        assert ask("[Node]\nPlatform=none\n" + endpoints, "count", "gce:local-ssd").outcome == "unknown"
        assert len(cloud.requests) == asked
