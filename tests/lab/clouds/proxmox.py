"""A Proxmox host on a lab. Its qm makes the QEMU devices that qemu-server's DriveDevice.pm and Cloudinit.pm make."""

import shlex

from lab.clouds.seed import make_seed
from lab.drivers import AGENT
from lab.manual import bash
from lab.vm import GIB

# What Proxmox generates when no snippet replaces it.
SEED = {"meta-data": "instance-id: 0123\n", "vendor-data": "", "network-config": "version: 1\nconfig: []\n",
        "user-data": "#cloud-config\nhostname: prod\nmanage_etc_hosts: true\nusers:\n  - default\n"}


def pairs(text):
    return dict(each.split("=", 1) for each in text.split(",") if "=" in each)


class Proxmox:
    """`guests` has those that were started, by VM id."""

    def __init__(self, lab):
        self.lab, self.configs, self.guests = lab, {}, {}
        self.home = lab.directory / "host"
        (self.home / "priv").mkdir(parents=True)

    def follow(self, commands):
        """Runs a step of the manual, with the lab's network and directory in place of the host's."""
        commands = commands.replace("10.0.0.", "10.77.0.").replace("/etc/pve", str(self.home))
        result = bash(f'muster() {{ {AGENT} "$@"; }}; qm() {{ echo "${{@@Q}}"; }}\n{commands}', cwd=self.home)
        assert result.returncode == 0, result.stdout
        for verb, vm, *words in map(shlex.split, result.stdout.splitlines()):
            getattr(self, verb)(vm, *(word for word in words[:1] if word[0] != "-"),
                                **{key[2:]: value for key, value in zip(words, words[1:]) if key.startswith("--")})

    def create(self, vm, **options):
        assert vm not in self.configs
        self.configs[vm] = options

    def template(self, vm):
        assert vm not in self.guests

    def clone(self, vm, new, name, full):
        self.create(new, **{**self.configs[vm], "name": name})

    def set(self, vm, **options):
        self.configs[vm].update(options)

    def start(self, vm):
        config, guest = self.configs[vm], self.lab.guest()
        assert config["scsihw"] == "virtio-scsi-single" and config["scsi2"].endswith(":cloudinit")
        guest.address = pairs(config["ipconfig0"])["ip"].partition("/")[0]
        data, seed = self.lab.disk("data", GIB).path, make_seed(self.lab.disk("seed").path, SEED, "proxmox")
        serial = pairs(config["scsi1"])["serial"]
        for slot, drive, device in [(1, data, f"scsi-hd,serial={serial}"), (2, f"{seed},media=cdrom", "scsi-cd")]:
            guest.qemu_options += [
                "-device", f"virtio-scsi-pci,id=virtioscsi{slot}",
                "-drive", f"if=none,id=drive-scsi{slot},format=raw,cache=unsafe,file={drive}",
                "-device", f"{device},bus=virtioscsi{slot}.0,channel=0,scsi-id=0,lun={slot},drive=drive-scsi{slot}"]
        guest.qemu_options += shlex.split(config["args"])
        self.guests[vm] = guest.start()

    def stop(self, vm):
        self.guests[vm].power_cut()

    def destroy(self, vm):
        assert not self.guests.pop(vm).running
        del self.configs[vm]
