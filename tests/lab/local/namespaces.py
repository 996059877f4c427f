"""Hosts on a bridge, each in a network namespace. For root, or a process that was started under ISOLATED."""

import contextlib
import ctypes
import os
import subprocess

ISOLATED = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
SUBNET = "10.79.0"
HUB_ADDRESS = f"{SUBNET}.254"
CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


def succeed(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextlib.contextmanager
def inside(namespace):
    """For the calling thread, and what it starts. None makes a new namespace."""
    before = current()
    succeed(LIBC.unshare(CLONE_NEWNET) if namespace is None else LIBC.setns(namespace, CLONE_NEWNET))
    try:
        yield
    finally:
        succeed(LIBC.setns(before, CLONE_NEWNET))
        os.close(before)


class Bridge:
    def __init__(self):
        self.hub, self.hosts = current(), {}
        ip("link set lo up", "link add hub type bridge", f"address add {HUB_ADDRESS}/24 dev hub", "link set hub up")

    def add_host(self, address):
        port = f"port{len(self.hosts)}"
        with inside(None):
            self.hosts[address] = current()
            ip(f"link add eth0 type veth peer name {port} netns /proc/{os.getpid()}/fd/{self.hub}",
               "link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up")
        ip(f"link set {port} master hub up")
        return self.hosts[address]

    def close(self):
        for namespace in (self.hub, *self.hosts.values()):
            os.close(namespace)

    def _filter(self, address, rules):
        with inside(self.hosts[address]):
            subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)

    @contextlib.contextmanager
    def cut(self, addresses, others):
        """Packets from `others` to `addresses` vanish meanwhile, so no connection works either way."""
        for address in addresses:
            self._filter(address, "table ip cut { chain in { type filter hook input priority 0; "
                                  f"ip saddr {{ {', '.join(others)} }} drop; }}; }}")
        try:
            yield
        finally:
            for address in addresses:
                self._filter(address, "delete table ip cut")
