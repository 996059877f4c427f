"""The health port of `muster run`. Every node listens on its own loopback address alone."""

import http.client
import os
import signal
import socket
import time
from pathlib import Path

import pytest

from lab.local.caps import CAPS, MIB

PORT = 18642


@pytest.fixture(autouse=True)
def health_port(group):
    group.configure(Node={"HealthPort": PORT})


@pytest.fixture
def node(group):
    return group.add(Cluster=None, Etcd=None).start().wait_ready()


def ask(node, path, method="GET"):
    """The status, or None while nothing listens."""
    connection = http.client.HTTPConnection(node.address, PORT, timeout=60)
    try:
        connection.request(method, path)
        return connection.getresponse().status
    except ConnectionError:
        return None
    finally:
        connection.close()


def health(node):
    return ask(node, "/live"), ask(node, "/ready")


def connect(node):
    return socket.create_connection((node.address, PORT), timeout=60)


def exchange(node, *pieces):
    with connect(node) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            connection.sendall(piece)
        return connection.makefile("rb").read()


def test_lost_quorum_fails_ready_but_never_live(group):
    first, *others = group.form(3)
    assert [health(each) for each in group.nodes] == [(200, 200)] * 3

    for other in others:
        other.kill()

    def is_unready():
        live, ready = health(first)
        assert live == 200
        return ready == 503

    first.wait(is_unready, "stopped being ready")
    others[0].start()
    first.wait(lambda: health(first) == (200, 200), "became ready again")


def test_the_port_answers_before_there_is_an_engine(group):
    node = group.add(Cluster={"Found": "never"}).start()
    node.wait(lambda: ask(node, "/live"), "opened its health port")
    assert health(node) == (503, 503)


def test_an_engine_that_stays_down_fails_live(group, tmp_path):
    wrapper = tmp_path / "etcd"
    wrapper.write_text(f'#!/bin/sh\nexec {group.etcd} "$@"\n')
    wrapper.chmod(0o755)
    node = group.add(Etcd={"Binary": wrapper}).start().wait_ready()
    assert health(node) == (200, 200)

    wrapper.write_text("#!/bin/sh\nexit 1\n")
    os.kill(node.engine_pid(), signal.SIGKILL)
    node.wait(lambda: health(node) == (503, 503), "reported its dead engine")


def test_requests_and_replies(node):
    assert health(node) == (200, 200)
    assert ask(node, "/ready?probe=1") == 200
    assert [ask(node, path) for path in ("/", "/readyz", "/live/", "/" + "x" * 500)] == [404] * 4
    assert ask(node, "/ready", "POST") == 405
    assert exchange(node, b"GET /ready HTTP/1.0\n\n").endswith(b"\r\n\r\nready\n")
    assert exchange(node, b"HEAD /ready HTTP/1.1\r\n\r\n").endswith(b"\r\n\r\n")
    byte_by_byte = [bytes([byte]) for byte in b"GET /live HTTP/1.1\r\n\r\n"]
    assert exchange(node, *byte_by_byte).startswith(b"HTTP/1.1 200")
    assert exchange(node, b"\x16\x03\x01\0\xff\n\n").startswith(b"HTTP/1.1 405")


def test_requests_at_and_beyond_the_limit_under_caps(group):
    node = group.add(Cluster=None, Etcd=None)
    node.launcher = CAPS
    node.start().wait_ready()
    for size, status in ((8192, b"200"), (8193, b"431"), (MIB, b"431")):
        for start in (b"GET /live HTTP/1.1\r\nCookie: ", b"GET /live?"):
            assert exchange(node, start.ljust(size - 4, b"x") + b"\r\n\r\n").startswith(b"HTTP/1.1 " + status)
    assert health(node) == (200, 200)


def test_silent_clients_keep_nobody_out_and_are_dropped(node):
    silent = [connect(node) for _ in range(200)]
    for connection in silent[-10:]:
        connection.sendall(b"GET /rea")
    assert health(node) == (200, 200)
    for connection in silent:
        with connection:
            assert connection.recv(1) == b""


def test_a_client_that_never_stops_sending_keeps_nobody_out_and_is_dropped(node):
    with connect(node) as slow, pytest.raises(ConnectionError):
        for _ in range(2000):
            slow.sendall(b"x")
            assert health(node) == (200, 200)
            time.sleep(0.05)


def test_a_node_of_a_trial_listens_on_its_own_address_alone(node):
    own = f"{socket.inet_aton(node.address)[::-1].hex().upper()}:{PORT:04X}"
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{PORT:04X}")]
    assert own in listening
    assert all(address.endswith(f"7F:{PORT:04X}") for address in listening)


def test_a_port_in_use_is_a_failure_that_can_be_repaired(group):
    node = group.add(Cluster=None, Etcd=None)
    with socket.create_server((node.address, PORT)):
        node.start()
        assert node.wait_failed().startswith(f"HealthPort={PORT}: another program listens on that port")
        assert group.cloud.wait_for_signals(1, timeout=60)[0].status == "failure"
    node.wait(lambda: health(node) == (200, 200), "took the port")
