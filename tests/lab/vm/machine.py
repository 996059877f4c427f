"""One QEMU guest."""

import base64
import dataclasses
import json
import os
import socket
import subprocess
import uuid

from lab.vm import image, network
from lab.vm.channel import Commands, GuestGone, Monitor
from lab.wait import PATIENCE, until

# Without address randomisation QEMU can reuse the code that it translated for earlier processes.
KERNEL_OPTIONS = f"""
    root={image.ROOT_PARTITION} rootwait rw console=ttyS0 quiet panic=-1 net.ifnames=0 ipv6.disable=1
    norandmaps mitigations=off init_on_alloc=0 cryptomgr.notests no_timer_check nowatchdog
    audit=0 apparmor=0 8250.nr_uarts=1 systemd.show_status=error
""".split()

# Each instruction takes 4 ns by the guest's clock, however busy the host is. The TSC then counts nanoseconds.
COUNTED_QEMU_OPTIONS = ["-icount", "shift=2"]
COUNTED_KERNEL_OPTIONS = ["tsc_early_khz=1000000", "tsc=reliable"]

# By their names in /sys/class/dmi/id.
DMI_FIELDS = {
    "bios_vendor": "type=0,vendor",
    "bios_version": "type=0,version",
    "sys_vendor": "type=1,manufacturer",
    "product_name": "type=1,product",
    "product_serial": "type=1,serial",
    "board_vendor": "type=2,manufacturer",
    "board_asset_tag": "type=2,asset",
    "chassis_asset_tag": "type=3,asset",
}


@dataclasses.dataclass
class Result:
    status: int
    stdout: str
    stderr: str


class Guest:
    """Made by Lab.guest(). Attributes may be changed while it is off, and apply from the next start."""

    def __init__(self, lab, number, name, disks=(), dmi=None, credentials=None, services=None,
                 second_nic=False, late_address=False, memory=1024, kernel_options=(), counted=False):
        self.lab, self.number, self.name = lab, number, name
        self.disks = list(disks)
        self.uuid = str(uuid.uuid4())
        self.dmi = dict(dmi or {})
        self.credentials = dict(credentials or {})
        self.services = dict(services or {})
        self.address = lab.segments[0].address(number)
        self.second_address = lab.segments[1].address(number) if second_nic else None
        self.late_address = late_address
        self.memory = memory
        self.kernel_options = list(kernel_options)
        self.counted = counted
        self.qemu_options = []
        self.directory = lab.directory / name
        self.directory.mkdir()
        self.monitor = self._commands = self._process = None
        image.call("qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", lab.image.disk,
                   self.directory / "root.qcow2")

    def __repr__(self):
        return f"<guest {self.name}>"

    @property
    def running(self):
        return self._process is not None and self._process.poll() is None

    @property
    def answering(self):
        return self.running and self._commands.greeting.done()

    def start(self):
        """Powers on and returns at once. Commands wait until the guest can take them."""
        assert not self.running, f"{self.name} is already running"
        monitor, their_monitor = socket.socketpair()
        commands, their_commands = socket.socketpair()
        with their_monitor, their_commands, open(self.directory / "console.log", "ab") as console:
            fds = their_monitor.fileno(), their_commands.fileno()
            self._process = subprocess.Popen(self._qemu(*fds), pass_fds=fds, cwd=self.directory,
                                             stdin=subprocess.PIPE, stdout=console, stderr=console,
                                             env=self.lab.clock.environment(), start_new_session=True)
        self._commands = Commands(commands)
        try:
            self.monitor = Monitor(monitor)
        except (GuestGone, ConnectionError):
            raise RuntimeError(f"QEMU did not start: {self.console()[-2000:]}") from None
        return self

    def wait_booted(self):
        """Waits for multi-user.target, which muster does not hold up."""
        self.wait_active("multi-user.target")
        return self

    def power_cut(self):
        """Whatever the guest has not yet sent to its disks is lost."""
        if self._process:
            self._process.kill()
            self.wait_off()

    def begin_shutdown(self):
        self.spawn("systemctl", "poweroff")

    def wait_off(self):
        self._process.wait(PATIENCE)
        self._process.stdin.close()
        if self.monitor:
            self.monitor.close()
        self.monitor = self._process = None

    def shutdown(self):
        self.begin_shutdown()
        self.wait_off()

    def reboot(self):
        self.shutdown()
        return self.start()

    def spawn(self, *argv, stdin=b""):
        """Starts a command, and returns a future of its (status, stdout, stderr), the last two as bytes."""
        data = stdin.encode() if isinstance(stdin, str) else stdin
        return self._commands.submit([str(word) for word in argv], data)

    def run(self, *argv, stdin=b"", check=True, timeout=PATIENCE):
        status, *output = self.spawn(*argv, stdin=stdin).result(timeout)
        result = Result(status, *(part.decode(errors="replace") for part in output))
        assert not check or status == 0, f"{self.name}: {argv} gave {status}:\n{result.stdout}{result.stderr}"
        return result

    def out(self, *argv, **options):
        return self.run(*argv, **options).stdout.strip()

    def succeeds(self, *argv):
        return self.run(*argv, check=False).status == 0

    def insist(self, *argv):
        """As out(), but repeats the command until it succeeds."""
        results = []
        try:
            until(lambda: results.append(self.run(*argv, check=False)) or results[-1].status == 0,
                  f"{argv} to succeed on {self.name}", longest_pause=3)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; it last gave {results[-1]}") from None
        return results[-1].stdout.strip()

    def put(self, path, content, mode=0o644):
        self.run("install", "-D", "-m", f"{mode:o}", "/dev/stdin", path, stdin=content)

    def read(self, path):
        return self.run("cat", path).stdout

    def unit(self, name, field="ActiveState"):
        return self.out("systemctl", "show", "--value", "--property", field, name)

    def wait_active(self, name):
        # The link is far cheaper to look at than systemctl is to start, but only services have one.
        def active():
            started = not name.endswith(".service") or self.succeeds(
                "test", "-L", f"/run/systemd/units/invocation:{name}")
            return started and self.succeeds("systemctl", "is-active", name)
        until(active, f"{name} on {self.name}", longest_pause=3)

    def failed_units(self):
        lines = self.out("systemctl", "list-units", "--failed", "--plain", "--no-legend").splitlines()
        return [line.split()[0] for line in lines]

    def journal(self, *options):
        return self.out("journalctl", "--no-pager", "--quiet", "--output=short-monotonic", *options)

    def console(self):
        return (self.directory / "console.log").read_text(errors="replace")

    def add_late_address(self):
        self.run("ip", "-batch", "-", stdin=f"address add {self.address}/24 dev eth0\n"
                                            f"route add default via {network.GATEWAY}\n")

    def attach(self, disk):
        """Hot-plugs if the guest is running. The disk stays attached over reboots and power cuts."""
        if self.running:
            self.monitor.call("blockdev-add", disk.blockdev())
            self.monitor.call("device_add", disk.device())
        self.disks.append(disk)

    def detach(self, disk):
        """A SCSI disk vanishes without warning; the others go when the guest's kernel has let go."""
        if self.running:
            self.monitor.events.clear()
            self.monitor.call("device_del", {"id": disk.node})

            def deleted():
                self.monitor.call("query-status")
                return any(event["event"] == "DEVICE_DELETED" and event["data"].get("device") == disk.node
                           for event in self.monitor.events)
            until(deleted, f"{self.name} to release {disk.serial}")
            self.monitor.call("blockdev-del", {"node-name": disk.node})
        self.disks.remove(disk)

    def resize(self, disk, size):
        """QEMU resizes virtio and SCSI disks in use, but an NVMe disk only while it is detached or off."""
        if self.running and disk in self.disks:
            self.monitor.call("block_resize", {"node-name": disk.node, "size": size})
        else:
            os.truncate(disk.path, size)

    def _kernel_options(self):
        options = [*KERNEL_OPTIONS, *(COUNTED_KERNEL_OPTIONS if self.counted else self.lab.clock.kernel_options()),
                   f"systemd.hostname={self.name}", "lab.link=eth0",
                   "lab.link=eth1", f"lab.address=eth1,{network.GUEST_SERVICE_ADDRESS}"]
        if not self.late_address:
            options += [f"lab.address=eth0,{self.address}/24", f"lab.gateway={network.GATEWAY}"]
        if self.second_address:
            options += ["lab.link=eth2", f"lab.address=eth2,{self.second_address}/24"]
        return " ".join(options + self.kernel_options)

    def _qemu(self, monitor_fd, commands_fd):
        kvm = os.environ.get("MUSTER_LAB_KVM") == "1" and not self.counted
        argv = [
            "qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
            "-machine", "pc,smm=off", "-accel", "kvm" if kvm else "tcg,tb-size=512", "-m", str(self.memory),
            "-uuid", self.uuid, "-serial", "stdio",
            "-kernel", str(self.lab.image.kernel), "-append", self._kernel_options(),
            "-chardev", f"socket,id=monitor,fd={monitor_fd}", "-mon", "monitor,mode=control",
            "-chardev", f"socket,id=commands,fd={commands_fd}",
            "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=commands,nr=1",
            "-device", "virtio-rng-pci", "-device", "virtio-scsi-pci,id=scsi",
            "-drive", "if=none,id=root,file=root.qcow2,cache=unsafe",
            "-device", "nvme,drive=root,serial=root",
        ]
        argv += self.qemu_options
        if self.counted:
            argv += COUNTED_QEMU_OPTIONS
        netdevs = [self.lab.segments[0].netdev(), network.service_netdev(self.services)]
        if self.second_address:
            netdevs.append(self.lab.segments[1].netdev())
        for index, netdev in enumerate(netdevs):
            mac = f"52:54:00:4d:{index:02x}:{self.number:02x}"
            argv += ["-netdev", f"{netdev},id=eth{index}",
                     "-device", f"virtio-net-pci,netdev=eth{index},mac={mac},romfile="]
        for disk in self.disks:
            argv += ["-blockdev", json.dumps(disk.blockdev()), "-device", json.dumps(disk.device())]
        for name, value in self.dmi.items():
            argv += ["-smbios", f"{DMI_FIELDS[name]}={value.replace(',', ',,')}"]
        for name, value in self.credentials.items():
            encoded = base64.b64encode(value.encode() if isinstance(value, str) else value).decode()
            argv += ["-smbios", f"type=11,value=io.systemd.credential.binary:{name}={encoded}"]
        return argv
