"""A lab: guests that boot one image and share a network. docs/development/testing.md shows how to use it."""

import concurrent.futures
import itertools
import json
import socketserver
import threading
from pathlib import Path

from lab.vm import network
from lab.vm.channel import GuestGone
from lab.clock import Clock
from lab.vm.disk import Disk
from lab.vm.machine import Guest

MIB = 1 << 20
GIB = 1 << 30


def each(guests, action):
    """Calls action(guest) for all the guests side by side, and returns the results in order."""
    with concurrent.futures.ThreadPoolExecutor(len(guests)) as pool:
        return list(pool.map(action, guests))


class Lab:
    def __init__(self, directory, image, slowdown=1):
        self.directory, self.image, self.clock = Path(directory), image, Clock(slowdown)
        self.segments = [network.Segment("10.77.0"), network.Segment("10.78.0")]
        self.guests = []
        self._closers = [segment.close for segment in self.segments]
        self._disk_numbers = itertools.count(1)
        self._door = socketserver.ThreadingUnixStreamServer(str(self.directory / "door"), Door)
        self._door.lab = self
        self._door.daemon_threads = True
        threading.Thread(target=self._door.serve_forever, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.close(keep_journals=kind is not None and issubclass(kind, Exception))

    def guest(self, name=None, **options):
        """A new guest, still off. See Guest for the options."""
        number = len(self.guests) + 1
        self.guests.append(Guest(self, number, name or f"node{number}", **options))
        return self.guests[-1]

    def disk(self, serial, size=GIB, bus="nvme", lun=0, **properties):
        """A new blank disk, attached to nothing."""
        path = self.directory / f"disk{next(self._disk_numbers)}.img"
        with open(path, "xb") as file:
            file.truncate(size)
        return Disk(path, serial, bus, lun, properties)

    def on_close(self, close):
        self._closers.append(close)

    def save_journals(self):
        """Writes journal.log beside each running guest's console.log."""
        for guest in self.guests:
            if guest.answering:
                try:
                    text = guest.out("journalctl", "--output=short-monotonic", check=False, timeout=60)
                except (GuestGone, concurrent.futures.TimeoutError) as error:
                    text = f"The guest did not hand over its journal: {error!r}"
                (guest.directory / "journal.log").write_text(text + "\n")

    def close(self, keep_journals=False):
        """Ends the guests and deletes their disks. Logs stay."""
        try:
            if keep_journals:
                self.save_journals()
        finally:
            for guest in self.guests:
                guest.power_cut()
            for disk in [*self.directory.glob("disk*.img"), *self.directory.glob("*/root.qcow2")]:
                disk.unlink()
            self._door.shutdown()
            self._door.server_close()
            for close in self._closers:
                close()


class Door(socketserver.StreamRequestHandler):
    """Lets `python3 -m lab` run a command in a guest from another terminal."""

    def handle(self):
        name, *argv = json.loads(self.rfile.readline())
        guest = next(guest for guest in self.server.lab.guests if guest.name == name)
        self.wfile.write(json.dumps(vars(guest.run(*argv, check=False))).encode())
