"""Time to make four blank disks into a mounted, encrypted stripe, beside a script of mdadm, cryptsetup and mkfs."""

import functools
import tempfile

from lab.bench import compare
from lab.vm import GIB, Lab, image
from lab.vm.volumes import CONFIG, KEY, KEY_FILE, LayeredRig, section

SERIALS = [f"m{lun}" for lun in range(4)]

# With the key derivation that muster uses for such a key. cryptsetup's own would add several seconds.
SCRIPT = f"""#!/bin/sh -e
mdadm --create /dev/md0 --run --level=0 --raid-devices=4 /dev/sd[a-d]
cryptsetup luksFormat --batch-mode --pbkdf=pbkdf2 --pbkdf-force-iterations=1000 --key-file={KEY_FILE} /dev/md0
cryptsetup open --key-file={KEY_FILE} /dev/md0 muster-data
mkfs.ext4 -q /dev/mapper/muster-data
mount --mkdir /dev/mapper/muster-data /srv/data
"""
TIMED = "udevadm settle; date +%s.%N; systemctl start $0; date +%s.%N; mountpoint --quiet /srv/data"


def measure(rig, unit):
    """Seconds of the guest's clock that the unit takes to start."""
    rig.reset()
    rig.guest.put(KEY_FILE, KEY, 0o600)
    rig.guest.put(CONFIG, section("data", " ".join(f"serial:{each}" for each in SERIALS), Raid=0,
                                  Encrypt=f"key-file:{KEY_FILE}"))
    rig.attach(*(rig.lab.disk(serial, 10 * GIB, "scsi", lun) for lun, serial in enumerate(SERIALS)))
    rig.guest.run("systemctl", "start", "muster-config.service", "muster-hold.service")
    began, ended = map(float, rig.guest.out("sh", "-ec", TIMED, unit).split())
    return ended - began


def main():
    files = {"/usr/local/sbin/stripe": SCRIPT,
             "/etc/systemd/system/stripe.service": "[Service]\nType=oneshot\nExecStart=/usr/local/sbin/stripe\n"}
    with tempfile.TemporaryDirectory() as directory, \
            Lab(directory, image.build(files, packages=LayeredRig.PACKAGES)) as lab:
        rig = LayeredRig(lab.guest(counted=True).start().wait_booted())
        rig.let_udev_assemble()
        contenders = {"muster": functools.partial(measure, rig, "muster-volumes.service"),
                      "a script": functools.partial(measure, rig, "stripe.service")}

        # The first run pays for loading the programs and the kernel's modules.
        contenders["muster"]()
        compare("An encrypted stripe of four disks", contenders)


if __name__ == "__main__":
    main()
