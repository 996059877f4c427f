"""Guests that take themselves for Azure VMs, with SCSI disks at LUNs."""

from lab.wait import PATIENCE

from .cloud import AzureCloud
from .deployment import Deployment

DMI = {"sys_vendor": "Microsoft Corporation", "product_name": "Virtual Machine",
       "chassis_asset_tag": "7783-7084-3265-9085-8269-3286-77"}

# QEMU has no VMBus without KVM. So the guest shows the id of Hyper-V's data-disk controller on its virtio one, by
# covering that directory of sysfs with a copy that has one more file.
VMBUS = """\
#!/bin/sh -e
[ "$(cat /sys/class/dmi/id/sys_vendor)" = "Microsoft Corporation" ] || exit 0
modprobe virtio_scsi
until [ -d /sys/bus/virtio/drivers/virtio_scsi/virtio*/host*/scsi_host ]; do sleep 0.2; done
cd -P /sys/bus/virtio/drivers/virtio_scsi/virtio*
mkdir /run/vmbus
cp -P uevent modalias driver subsystem /run/vmbus
echo '{f8b3781b-1e82-4818-a1c3-63d806ec15bb}' >/run/vmbus/device_id
mount --mkdir --bind host* /run/vmbus/$(echo host*)
mount --rbind /run/vmbus "$PWD"
"""
FILES = {
    "/usr/local/sbin/lab-vmbus": VMBUS,
    "/etc/systemd/system/lab-vmbus.service":
        "[Unit]\nDefaultDependencies=no\nBefore=sysinit.target\n[Service]\nType=oneshot\nRemainAfterExit=yes\n"
        "ExecStart=/usr/local/sbin/lab-vmbus\n[Install]\nWantedBy=sysinit.target\n",
}
UNITS = ["lab-vmbus.service"]


class Azure:
    """The lab's image needs FILES and UNITS. Disks that the cloud attaches and detaches are hot-plugged."""

    def __init__(self, lab, **options):
        self.lab = lab
        self.cloud = AzureCloud()
        self.deployment = Deployment(self.cloud, **options)
        self._guests, self._disks = {}, {}
        self.cloud.disks.on_attached = lambda entry: self._guests[entry.vm].attach(self._disk(entry.disk, entry.lun))
        self.cloud.disks.on_detached = lambda entry: self._guests[entry.vm].detach(self._disks[entry.disk])
        lab.on_close(self.cloud.close)

    def _disk(self, managed, lun):
        if managed not in self._disks:
            self._disks[managed] = self.lab.disk(managed.name, bus="scsi", vendor="Msft", product="Virtual Disk",
                                                 wwn=0x5002248000000000 + len(self._disks))
        self._disks[managed].lun = lun
        return self._disks[managed]

    def guest(self, user_data, luns, **options):
        """As Lab.guest(), with {LUN: a new disk's name}. The guest's record in the cloud is its `instance`."""
        guest = self.lab.guest(dmi=DMI, **options)
        guest.instance = self.deployment.launch(address=guest.address, user_data=user_data, provisioning="Creating")
        guest.services[80] = guest.instance.port
        self._guests[guest.instance] = guest
        for lun, name in luns.items():
            guest.attach(self._disk(self.cloud.disks.create(name, guest.instance, lun), lun))
        return guest

    def wait_for_signal(self, guest):
        return self.cloud.wait_for(lambda: [each for each in self.cloud.signals if each.node == guest.instance.id],
                                   PATIENCE, f"a signal from {guest.name}")[0]
