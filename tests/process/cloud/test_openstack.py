"""OpenStack's metadata service, config drives and Heat's wait conditions, through the real agent."""

import http.server
import ssl
import subprocess
import threading

import pytest

from lab.clouds.aws import faults
from lab.clouds.openstack import OpenStack, config_drive
from lab.clouds.seed import make_seed

NOT_FOUND = faults.reply(404, "<html>404 Not Found</html>")


@pytest.fixture
def cloud():
    with OpenStack() as cloud:
        yield cloud


@pytest.fixture
def add_node(add_node, cloud):
    return lambda user_data="#muster\n" + cloud.heat_section(), **options: add_node(user_data, **options)


def assert_counted_once(cloud, node):
    assert node.wait_signal_step()["state"] == "done"
    assert {key: fields["status"] for key, fields in cloud.handle.items()} == {node.vm.id: "SUCCESS"}


@pytest.mark.parametrize("fault, match", [
    (NOT_FOUND, {"service": "metadata", "times": 3}),
    (NOT_FOUND, {"service": "metadata", "skip": 1, "times": 3}),
    (NOT_FOUND, {"path": "user_data"}),
    (faults.reply(500, "#muster\n"), {"path": "user_data"}),
    (faults.reply(200, "#muster\n" + "#" * (256 << 10)), {"path": "user_data"}),
    (faults.reply(200, "<html>Starting</html>"), {"path": "meta_data"}),
    (faults.reply(200, '{"uuid": "../x"}'), {"path": "meta_data"}),
    (faults.reply(503), {"service": "heat", "times": 2}),
    (faults.lose_reply(), {"service": "heat", "times": 2}),
])
def test_the_service_configures_a_node_and_heat_counts_it_once_despite_a_fault(cloud, add_node, fault, match):
    rule = cloud.inject(fault, **match)
    assert_counted_once(cloud, add_node().start())
    assert rule.hits


@pytest.mark.parametrize("kind", ["cloud-localds", "fat16"])
def test_a_config_drive_is_preferred_to_the_service(cloud, add_node, tmp_path, kind):
    node = add_node(image_config=f"[Endpoints]\nDrive={tmp_path / 'drive'}\n")
    config_drive(tmp_path / "drive", node.vm, kind)
    assert_counted_once(cloud, node.start())
    assert cloud.requests_to("metadata") == []


@pytest.mark.parametrize("on_drive", [True, False])
def test_user_data_is_optional(cloud, add_node, tmp_path, on_drive):
    drive = f"[Endpoints]\nDrive={tmp_path / 'drive'}\n" if on_drive else ""
    node = add_node(None, image_config=cloud.heat_section() + drive)
    config_drive(tmp_path / "drive", node.vm)
    assert_counted_once(cloud, node.start())


@pytest.mark.parametrize("files, label, cause", [
    ({"ec2/latest/meta-data.json": "{}"}, "config-2", "meta_data.json"),
    ({"openstack/latest/meta_data.json": "{}"}, "config-2", "names no instance"),
    ({"user-data": ""}, "cidata", "correct Drive="),
])
def test_a_faulty_drive_fails_at_once(add_node, tmp_path, files, label, cause):
    drive = make_seed(tmp_path / "drive", files, label=label)
    assert cause in add_node(image_config=f"[Endpoints]\nDrive={drive}\n").start().wait_failed("config")


def test_a_failure_reaches_heat_with_its_cause(cloud, add_node):
    node = add_node("#muster\n[Cluster]\nTpye=etcd\n" + cloud.heat_section()).start()
    node.wait_signal_step()
    assert cloud.handle[node.vm.id]["status"] == "FAILURE" and "Tpye" in cloud.handle[node.vm.id]["reason"]


def test_an_expired_token_is_named_and_never_shown(cloud, add_node):
    node, token = add_node(), cloud.token
    cloud.token = "another"
    assert "has Token= expired?" in node.start().wait_failed("signal")
    assert len(cloud.requests_to("heat")) == 1
    assert token not in node.public_text() + node.muster("check", "--print").stdout


@pytest.mark.parametrize("lines, cause", [
    ("", "needs Token="), ("Token=X-Auth-Token: abc\n", "without quotes"),
    ("Token=abc\n[Node]\nPlatform=openstack\n[Cluster]\nType=etcd\nName=a\nStore=s3://acme\nPeers=group\n",
     "lists VMs"),
])
def test_mistakes_are_found_offline(mistake_in, lines, cause):
    assert cause in mistake_in(f"[Signal]\nType=heat\nURL=http://127.0.0.1:1/signal\n{lines}")


class Accepting(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


def test_a_private_authority_is_trusted_only_when_named(cloud, add_node, tmp_path):
    certificate, key = tmp_path / "heat.crt", tmp_path / "heat.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=heat", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with http.server.HTTPServer(("127.0.0.1", 0), Accepting) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        user_data = "#muster\n" + cloud.heat_section(f"https://127.0.0.1:{server.server_port}")
        add_node(user_data).start().wait_log("TLS with https://127.0.0.1")
        assert add_node(user_data + f"CAFile={certificate}\n").start().wait_signal_step()["state"] == "done"
        server.shutdown()
