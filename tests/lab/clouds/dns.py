"""A DNS resolver on loopback, over UDP and TCP, that knows only what a test tells it."""

import ipaddress
import socketserver
import struct
import threading

TYPES = {"A": 1, "CNAME": 5, "AAAA": 28, "SRV": 33}
SERVFAIL, NXDOMAIN, REFUSED = 2, 3, 5


def _name(text):
    return b"".join(bytes([len(label)]) + label.encode() for label in text.split(".") if label) + b"\0"


def _data(kind, value):
    if isinstance(value, bytes):
        return value
    if kind == "SRV":
        return struct.pack("!HHH", 0, 0, value[1]) + _name(value[0])
    return _name(value) if kind == "CNAME" else ipaddress.ip_address(value).packed


class Resolver:
    """`records` maps a name to [(type, value)], or to an error code. An SRV value is (host, port)."""

    def __init__(self):
        self.records = {}
        self.recursive = True
        self.questions = []
        answer = self._answer

        class Datagram(socketserver.BaseRequestHandler):
            def handle(self):
                self.request[1].sendto(answer(self.request[0], 512), self.client_address)

        class Stream(socketserver.StreamRequestHandler):
            def handle(self):
                reply = answer(self.rfile.read(int.from_bytes(self.rfile.read(2), "big")), 65535)
                self.wfile.write(len(reply).to_bytes(2, "big") + reply)

        stream = socketserver.TCPServer(("127.0.0.1", 0), Stream)
        self._servers = [stream, socketserver.UDPServer(stream.server_address, Datagram)]
        self.address = f"127.0.0.1:{stream.server_address[1]}"
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def _find(self, name, wanted):
        entry = self.records.get(name, NXDOMAIN)
        if isinstance(entry, int):
            return entry, []
        found = [(name, kind, value) for kind, value in entry if kind == "CNAME" or TYPES[kind] == wanted]
        if found and found[0][1] == "CNAME" and self.recursive:
            code, rest = self._find(found[0][2], wanted)
            return code, found + rest
        return 0, found

    def _answer(self, query, limit):
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode())
            at += 1 + query[at]
        self.questions.append(".".join(labels))
        code, found = self._find(".".join(labels), int.from_bytes(query[at + 1:at + 3], "big"))
        records = [_name(name) + struct.pack("!HHIH", TYPES[kind], 1, 0, len(_data(kind, value)))
                   + _data(kind, value) for name, kind, value in found]
        flags = 0x8100 | (0x80 if self.recursive else 0x400) | code
        if at + 5 + sum(map(len, records)) > limit:
            flags, records = flags | 0x200, []
        return query[:2] + struct.pack("!HHHHH", flags, 1, len(records), 0, 0) + query[12:at + 5] + b"".join(records)
