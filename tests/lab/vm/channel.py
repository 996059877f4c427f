"""The two conversations with a running guest: commands for guest/lab-agent.c, and QEMU's monitor."""

import concurrent.futures
import itertools
import json
import struct
import threading

from lab.wait import PATIENCE

HEADER = struct.Struct("<4I")


class GuestGone(Exception):
    """The guest stopped before it answered."""


class Commands:
    def __init__(self, connection):
        self._connection = connection
        self._sending = threading.Lock()
        self._ids = itertools.count(1)
        self._closed = False
        self.greeting = concurrent.futures.Future()
        self._waiting = {0: self.greeting}
        threading.Thread(target=self._receive, daemon=True).start()

    def submit(self, argv, stdin):
        """Returns a future of (status, stdout, stderr)."""
        self.greeting.result(PATIENCE)
        words = b"".join(word.encode() + b"\0" for word in argv)
        future = concurrent.futures.Future()
        with self._sending:
            if self._closed:
                raise GuestGone()
            request = next(self._ids)
            self._waiting[request] = future
            try:
                self._connection.sendall(HEADER.pack(request, 0, len(words), len(stdin)) + words + stdin)
            except OSError as error:
                raise GuestGone() from error
        return future

    def _receive(self):
        try:
            with self._connection.makefile("rb") as stream:
                while len(header := stream.read(HEADER.size)) == HEADER.size:
                    request, status, *sizes = HEADER.unpack(header)
                    output = [stream.read(size) for size in sizes]
                    if [len(part) for part in output] == sizes:
                        self._waiting.pop(request).set_result((status, *output))
        except ConnectionResetError:
            pass
        with self._sending:
            self._closed = True
            self._connection.close()
        for future in self._waiting.values():
            future.set_exception(GuestGone())


class Monitor:
    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        self._stream = connection.makefile("rwb")
        connection.close()  # The stream keeps the descriptor.
        self._lock = threading.Lock()
        self.events = []
        self._read()
        self.call("qmp_capabilities")

    def call(self, command, arguments=None):
        with self._lock:
            request = {"execute": command, "arguments": arguments or {}}
            self._stream.write(json.dumps(request).encode() + b"\n")
            self._stream.flush()
            while "event" in (message := self._read()):
                self.events.append(message)
        if "error" in message:
            raise RuntimeError(f"{command}: {message['error']['desc']}")
        return message["return"]

    def close(self):
        self._stream.close()

    def _read(self):
        line = self._stream.readline()
        if not line:
            raise GuestGone()
        return json.loads(line)
