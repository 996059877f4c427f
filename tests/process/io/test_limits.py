"""Files at and beyond the stated limits, read under a cap on memory and on processor time."""

import base64
import gzip
import json
import os
import struct

import pytest

from lab.local.caps import CAPS, KIB, MIB, heaviest, run_capped
from lab.local.aws import webhook
from lab.engines.pki import Authority
from lab.clouds.seed import make_seed

OURS = b"#muster\n[Node]\nId=a\n"


@pytest.fixture
def capped(tmp_path):
    return lambda *arguments: run_capped(tmp_path, *arguments)


def repeated(wrap, times, content=OURS):
    for number in range(times):
        content = wrap(content, number)
    return content


def multipart(*parts, boundary=b"B"):
    body = b"".join(b"--%s\n%s\n" % (boundary, part) for part in parts)
    return b"Content-Type: multipart/mixed; boundary=%s\n\n%s--%s--\n" % (boundary, body, boundary)


def lines(pattern, count):
    return "".join(pattern.format(number) + "\n" for number in range(count)).encode()


CONFIGURATIONS = {
    "a gzip bomb": (lambda: gzip.compress(gzip.compress(bytes(64 * MIB), 1) * 64), "limit of 8 MiB"),
    "many small bombs": (lambda: multipart(*[b"\n" + base64.b64encode(gzip.compress(bytes(MIB)))] * 200),
                         "limit of 8 MiB"),
    "8 wrappings": (lambda: repeated(lambda inner, _: gzip.compress(inner), 8), None),
    "9 wrappings": (lambda: repeated(lambda inner, _: gzip.compress(inner), 9), "limit of 8 times"),
    "deep MIME": (lambda: repeated(lambda inner, n: multipart(inner, boundary=b"%d" % n), 2000), "limit of 8 times"),
    "257 parts": (lambda: multipart(*[b"\nx"] * 257), "limit of 256 parts"),
    "parts within parts": (lambda: multipart(*[multipart(*[b"\n[]"] * 255, boundary=b"C")] * 255, b"\n" + OURS), None),
    "endless headers": (lambda: b"Content-Type: text/x-muster\n" + b"A: b\n c\n" * 120_000 + b"\n" + OURS, None),
    "over 1 MiB": (lambda: OURS + bytes(MIB), "limit of 1024 KiB"),
    "over 64 KiB": (lambda: OURS + b"\n" * 64 * KIB, "limit of 64 KiB"),
    "a long line": (lambda: b"[Node]\nAddress=" + b"a\\\n" * 5000, "limit of 8 KiB"),
    "a long unknown key": (lambda: b"[Node]\n" + b"k" * 8000 + b"=1\n", "unknown key"),
    "65 sections": (lambda: lines("[Signal s{}]", 65), "at most 64 sections"),
    "a long list": (lambda: b"[Node]\n" + lines("Require=a{0}.service b{0}.service", 129), "at most 256 items"),
    "a long path": (lambda: b"[Volume a]\nWhere=" + b"/a" * 513, "at most 1024 bytes"),
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_configuration(capped, tmp_path, name):
    make, refusal = CONFIGURATIONS[name]
    (tmp_path / "input").write_bytes(make())
    status, said = capped("check", tmp_path / "input")
    assert status == (78 if refusal else 0) and (refusal or "is valid") in said


def test_a_file_without_an_end(capped):
    status, said = capped("check", "/dev/zero")
    assert status == 78 and "limit of 1024 KiB" in said


def roster(voters=0, **more):
    entries = [{"node": f"n{number}", "address": "127.0.0.1", "state": "member"} for number in range(voters)]
    return json.dumps({"format": 1, "type": "etcd", "name": "a", "generation": "g", "state": "formed",
                       "cluster_id": "c", "voters": entries, **more}, separators=",:")


ROSTERS = {
    "over 256 KiB": (roster(padding="x" * 256 * KIB), "limit of 256 KiB"),
    "65 voters": (roster(65), "a field is missing or invalid"),
    "33 levels": (roster(later=repeated(lambda inner, _: [inner], 32, 0)), "nesting too deep"),
    "nothing but objects": (roster(later=[{}] * 80_000), "too many objects and arrays"),
    "objects behind a quote": ("""{'"':[%s{}]}""" % ("{}," * 80_000), "single quotes"),
    "the last revision": (roster(revision=2 ** 64 - 1), "a field is missing or invalid"),
}


@pytest.mark.parametrize("name", ROSTERS)
def test_roster(capped, tmp_path, name):
    text, refusal = ROSTERS[name]
    (tmp_path / "roster.json").write_text(text)
    (tmp_path / "conf").write_text("[Node]\nPlatform=none\n")
    status, said = capped("members", "--config", tmp_path / "conf", "--store", f"file://{tmp_path}")
    assert status == 1 and refusal in said


@pytest.fixture
def plan(capped, tmp_path):
    """The action and the reason of a first voter. Its engine is never started, so any program stands for it."""
    def decide(engine, settings=""):
        (tmp_path / "store").mkdir(exist_ok=True)
        (tmp_path / "conf").write_text(
            f"[Node]\nPlatform=none\nId=a\nAddress=127.0.0.1\n[Cluster]\nType={engine}\nName=a\n"
            f"Store=file://{tmp_path}/store\n[{engine.title()}]\nBinary=/bin/true\nDataDirectory={tmp_path}/data\n"
            + settings)
        status, said = capped("plan", "--json", "--config", tmp_path / "conf")
        assert status == 0, said
        row, = json.loads(said)["steps"]
        return f"{row['action']}: {row['reason']}"

    return decide


# Only a stamp that was parsed to its end can be told to be of a later format.
STAMPS = {
    "1 MiB at its heaviest": (lambda: heaviest('{"later":[%s],"format":99}', MIB), "has format 99"),
    "over 1 MiB": (lambda: '{"format":99}'.ljust(MIB + 1), "limit of 1024 KiB"),
    "32 levels": (lambda: json.dumps({"later": repeated(lambda inner, _: [inner], 30, []), "format": 99}),
                  "has format 99"),
    "33 levels": (lambda: json.dumps({"later": repeated(lambda inner, _: [inner], 31, [])}), "nesting too deep"),
    "nothing but brackets": (lambda: "[" * MIB, "too many objects and arrays"),
}


@pytest.mark.parametrize("name", STAMPS)
def test_local_record(plan, tmp_path, name):
    make, words = STAMPS[name]
    (tmp_path / "data/muster").mkdir(parents=True)
    (tmp_path / "data/muster/stamp.json").write_text(make())
    said = plan("etcd")
    assert words in said and "stamp.json" in said


NOMAD_SETTINGS = {
    "256 files of 1 MiB": (256, "a = 1 #".ljust(MIB, "x"), "found: "),
    "257 files": (257, "", "more than 256 files"),
    "over 1 MiB": (1, " " * (MIB + 1), "limit of 1024 KiB"),
    "a million words": (2, "a " * 500_000, "found: "),
    "nothing but words": (256, "a " * (MIB // 2), "more than 1000000 words"),
    "nothing but comments": (256, "#\n" * (MIB // 2), "more than 1000000 words"),
    "31 levels": (1, "a {" * 31 + "}" * 31, "found: "),
    "32 levels": (1, "a {" * 32 + "}" * 32, "nested 32 deep"),
}


@pytest.mark.parametrize("name", NOMAD_SETTINGS)
def test_nomad_settings(plan, tmp_path, name):
    count, text, words = NOMAD_SETTINGS[name]
    (directory := tmp_path / "nomad.d").mkdir()
    (directory / "0.hcl").write_text(text)
    for number in range(1, count):
        os.link(directory / "0.hcl", directory / f"{number}.hcl")
    assert words in plan("nomad", f"ConfigDirectory={directory}\n")


@pytest.mark.parametrize("key", ["CAFile", "CertFile", "KeyFile", "CAKeyFile"])
@pytest.mark.parametrize("excess, words", [(0, "found: "), (1, "limit of 256 KiB")])
def test_pem_file(plan, tmp_path, key, excess, words):
    """The file repeats its content as often as fits."""
    ca = Authority(tmp_path / "pki")
    own = ca.issue("own", ["127.0.0.1"])
    files = {"CAFile": ca.certificate, "CAKeyFile": ca.key} if key == "CAKeyFile" else {
        "CAFile": ca.certificate, "CertFile": own.certificate, "KeyFile": own.key, "TLS": "provided"}
    text = files[key].read_text()
    files[key].write_text((text * (256 * KIB // len(text))).ljust(256 * KIB + excess, "\n"))
    assert words in plan("etcd", "".join(f"{name}={value}\n" for name, value in files.items()))


BUNDLE = '{"format":1,"type":"etcd","name":"a","cluster_id":"c","voters":{"format":1,"later":[%s]}}'
BUNDLES = {
    "128 KiB at its heaviest": (heaviest(BUNDLE, 128 * KIB), 0, "Imported the secrets"),
    "over 128 KiB": ((BUNDLE % "").ljust(128 * KIB + 1), 1, "limit of 128 KiB"),
    "33 levels": (BUNDLE % ("[" * 30 + "]" * 30), 1, "not the whole output"),
}


@pytest.mark.parametrize("name", BUNDLES)
def test_secrets_import(tmp_path, name):
    text, expected, words = BUNDLES[name]
    (tmp_path / "conf").write_text("[Node]\nPlatform=none\nId=a\nAddress=127.0.0.1\n[Cluster]\nType=etcd\nName=a\n"
                                   f"Store=none\nPeers=127.0.0.1\n[Etcd]\nDataDirectory={tmp_path}/data\n")
    status, said = run_capped(tmp_path, "secrets", "import", "--config", tmp_path / "conf", stdin=text)
    assert status == expected and words in said
    assert (tmp_path / "state").exists() == (status == 0)


def widen_iso_root(image, size):
    """Moves the root directory to the image's end, behind as many records of other files as make it this large."""
    at = 16 * 2048 + 156
    block, old_size = struct.unpack_from("<I4xI", image, at + 2)
    sector = ((b"\x22".ljust(32, b"\0") + b"\x01X") * 60).ljust(2048, b"\0")
    struct.pack_into("<I4xI", image, at + 2, len(image) // 2048, size)
    image += sector * ((size - old_size) // 2048) + image[block * 2048:][:old_size]


def widen_fat_root(image, size):
    """Puts clusters full of other files before the root directory's one. A cluster has 512 bytes."""
    reserved, tables, table_sectors, root = struct.unpack_from("<HB19xI4xI", image, 14)
    chain = range(10_000, 10_000 + size // 512 - 1)
    start = (reserved + tables * table_sectors + chain[0] - 2) * 512
    image[start:start + len(chain) * 512] = b"OTHER   TXT".ljust(32, b"\0") * (len(chain) * 16)
    struct.pack_into(f"<{len(chain)}I", image, reserved * 512 + chain[0] * 4, *chain[1:], root)
    struct.pack_into("<I", image, 44, chain[0])


@pytest.mark.parametrize("kind, widen", [("proxmox", widen_iso_root), ("fat32", widen_fat_root)])
@pytest.mark.parametrize("excess, words", [(0, "node seeded "), (2048, "limit of 2048 KiB")])
def test_directory_of_a_seed_drive(cloud, add_node, tmp_path, kind, widen, excess, words):
    drive = make_seed(tmp_path / "seed.img", {"user-data": "#muster\n[Node]\nId=seeded\n" + webhook(cloud)}, kind)
    widen(image := bytearray(drive.read_bytes()), 2 * MIB + excess)
    drive.write_bytes(image)
    node = add_node(image_config=f"[Node]\nPlatform=none\n[Endpoints]\nDrive={drive}\n")
    node.launcher = CAPS
    node.start().wait(lambda: node.step("config")["state"] in ("done", "failed"), "read its seed")
    drive.unlink()
    assert words in node.step("config")["detail"]
