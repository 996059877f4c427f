"""Inputs at and beyond the stated limits, read under a cap on memory and on processor time."""

import base64
import gzip
import json
import subprocess

import pytest

from lab.cloud import faults
from lab.drivers import AGENT, FleetDriver

KIB, MIB = 1 << 10, 1 << 20
# Processor seconds, which a busy machine does not use up. Going beyond either cap ends muster with a signal.
CAPS = ["prlimit", f"--data={96 * MIB}", "--cpu=10"]
OURS = b"#muster\n[Node]\nId=a\n"


@pytest.fixture
def capped(tmp_path):
    def muster(*arguments, **environment):
        environment |= {f"{name}_DIRECTORY": tmp_path / "none" for name in ("CONFIGURATION", "RUNTIME", "STATE")}
        done = subprocess.run([*CAPS, AGENT, *arguments], env=environment, capture_output=True, timeout=600)
        return done.returncode, (done.stdout + done.stderr).decode()

    return muster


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
    "the last revision": (roster(revision=2 ** 64 - 1), "a field is missing or invalid"),
}


@pytest.mark.parametrize("name", ROSTERS)
def test_roster(capped, tmp_path, name):
    text, refusal = ROSTERS[name]
    (tmp_path / "roster.json").write_text(text)
    (tmp_path / "conf").write_text("[Node]\nPlatform=none\n")
    status, said = capped("members", "--config", tmp_path / "conf", "--store", f"file://{tmp_path}")
    assert status == 1 and refusal in said


LISTINGS = {
    "over 4 MiB": (lambda: faults.reply(200, " " * (4 * MIB + 1)), "limit of 4096 KiB"),
    "129 headers": (lambda: faults.reply(200, "", {f"X-{number}": "x" for number in range(129)}), "128 headers"),
    "33 levels": (lambda: faults.reply(200, "<a>" * MIB), "nested too deeply"),
    "nothing but elements": (lambda: faults.reply(200, f"<a>{'<b/>' * (MIB - 2)}</a>"), "too many elements"),
    "an entity bomb": (lambda: faults.reply(200, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), "DOCTYPE"),
    "endless pages": (lambda: faults.reply(200, "<a><reservationSet/><nextToken>t</nextToken></a>"), "200 pages"),
}


@pytest.mark.parametrize("name", LISTINGS)
def test_cloud_reply(cloud, name):
    make, refusal = LISTINGS[name]
    instance = cloud.add_instance()
    cloud.inject(make(), service="ec2", times=None)
    with FleetDriver(cloud.endpoints(instance)) as fleet:
        subprocess.run([*CAPS, f"--pid={fleet.process.pid}"], check=True)
        answer = fleet.look_up(instance.id)
    assert answer.outcome == "unknown" and refusal in answer.error
