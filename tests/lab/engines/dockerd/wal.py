"""A manager's log and Raft snapshots, in etcd's formats as swarmkit's are, but not encrypted."""

import struct

METADATA, ENTRY, STATE, CHECKSUM = 1, 2, 3, 4
NAME = "raft/wal-v3-encrypted/0000000000000000-0000000000000000.wal"
SNAPSHOTS = "raft/snap-v3-encrypted"


def remainder(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82f63b78 if value & 1 else 0)
    return value


TABLE = [remainder(byte) for byte in range(256)]


def crc32c(data, crc=0):
    crc ^= 0xffffffff
    for byte in data:
        crc = crc >> 8 ^ TABLE[(crc ^ byte) & 0xff]
    return crc ^ 0xffffffff


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + number(value >> 7)


def message(*fields):
    """They are numbered from 1."""
    return b"".join(number(tag << 3) + number(value) if isinstance(value, int) else
                    number(tag << 3 | 2) + number(len(value)) + value for tag, value in enumerate(fields, 1))


def parse(data):
    def take_number():
        nonlocal at
        value = shift = 0
        while True:
            value, shift, at = value | (data[at] & 0x7f) << shift, shift + 7, at + 1
            if data[at - 1] < 0x80:
                return value

    fields, at = {}, 0
    while at < len(data):
        tag, value = take_number(), take_number()
        if tag & 7:
            value, at = data[at:at + value], at + value
        fields[tag >> 3] = value
    return fields


class Log:
    def __init__(self, directory):
        """Reads what is there. Damage raises ValueError."""
        self.directory, self.path = directory, directory / NAME
        self.entries, self.committed, self.crc, self.size = [], 0, 0, 0
        data = self.path.read_bytes() if self.path.exists() else b""
        try:
            while data[self.size:self.size + 8].strip(b"\0"):
                [frame] = struct.unpack_from("<Q", data, self.size)
                length = frame & (1 << 56) - 1
                self._apply(parse(data[self.size + 8:self.size + 8 + length]))
                self.size += 8 + length + -length % 8
        except (struct.error, LookupError) as error:
            raise ValueError(error) from None

    def _apply(self, record):
        self.crc = crc32c(record[3], self.crc)
        if self.crc != record[2]:
            raise ValueError("crc mismatch")
        if record[1] == ENTRY:
            self.entries.append(parse(record[3])[4])
        if record[1] == STATE:
            self.committed = parse(record[3])[3]

    def _add(self, kind, data):
        record = message(kind, crc32c(data, self.crc), data)
        padding = -len(record) % 8
        framed = struct.pack("<Q", len(record) | (padding and 0x80 | padding) << 56) + record + bytes(padding)
        with self.path.open("r+b") as file:
            file.seek(self.size)
            file.write(framed + bytes(4096))
        self.size += len(framed)
        self._apply(parse(record))

    def begin(self, raft_id):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self._add(CHECKSUM, b"")
        self._add(METADATA, message(raft_id))

    def append(self, data):
        """As in etcd, the commit of an entry reaches the file only with the next."""
        self._add(STATE, message(1, 0, len(self.entries)))
        self._add(ENTRY, message(0, 1, len(self.entries) + 1, data))

    def compact(self):
        (self.directory / SNAPSHOTS).mkdir(exist_ok=True)
        (self.directory / "new").write_bytes(message(crc32c(self.entries[-1]), self.entries[-1]))
        (self.directory / "new").rename(self.directory / SNAPSHOTS / f"{1:016x}-{len(self.entries):016x}.snap")
