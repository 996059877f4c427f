"""Identity and user data from the metadata service, through the real agent."""

import base64
import gzip
import json
from email.mime.application import MIMEApplication
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import pytest

from lab.clouds.aws import Cloud, faults
from lab.local.aws import webhook

NOT_FOUND = faults.reply(404, "<html><body>Not Found</body></html>")


@pytest.fixture
def document(cloud):
    return ("#muster\n" + webhook(cloud, "ours", "from-user-data")).encode()


def assert_configured_by_user_data(cloud, node):
    node.wait_ready()
    assert [(each.node, each.status, each.target) for each in cloud.signals] == [
        (node.vm.id, "success", "from-user-data")]


@pytest.mark.parametrize("fault, match", [
    (NOT_FOUND, {"times": 4}),
    (NOT_FOUND, {"method": "GET", "times": 4}),
    (NOT_FOUND, {"path": "user-data"}),
    (NOT_FOUND, {"path": "user-data|instance-id", "times": 4}),
    (faults.Hang, {"path": "user-data"}),
    (faults.reply(401), {"method": "GET", "times": 5}),
    (faults.reply(401), {"path": "user-data", "times": 3}),
    (faults.reply(500, "#muster\n"), {"path": "user-data", "times": 2}),
    (faults.drop(), {"path": "user-data", "times": 2}),
    (faults.reply(200, "<html>Starting</html>"), {"path": "token"}),
    (faults.reply(200, "<html>Starting</html>"), {"path": "document"}),
    (faults.reply(200, '{"instanceId": "../x", "region": "us-east-1"}'), {"path": "document"}),
])
def test_a_service_that_is_not_ready_is_asked_again(cloud, add_node, document, fault, match):
    rule = cloud.inject(fault() if fault is faults.Hang else fault, service="imds", **match)
    assert_configured_by_user_data(cloud, add_node(document).start())
    assert rule.hits


def test_a_service_that_never_answers_is_a_failure_and_not_an_empty_configuration(cloud, add_node, document):
    outage = cloud.inject(faults.reply(401), method="GET", times=None)
    node = add_node(document, "[Node]\nTimeout=1s\n" + webhook(cloud)).start()
    [signal] = cloud.wait_for_signals(1)
    assert signal.status == "failure" and signal.reason.startswith("config: timed out after 1s")
    node.wait_signal_step()

    # Now that it has learnt its id, it is still the node that has given its verdict.
    outage.remove()
    node.image_config = webhook(cloud)
    node.vm.user_data = None
    assert "failure was sent earlier" in node.reboot().wait_signal_step()["detail"]
    assert len(cloud.signals) == 1


def test_user_data_that_comes_after_the_deadline_still_names_a_receiver(cloud, add_node, document):
    cloud.down("imds")
    node = add_node(document, "[Node]\nTimeout=1s\n").start()
    assert "metadata service" in node.wait_failed("config")
    cloud.up()
    assert [each.target for each in cloud.wait_for_signals(1)] == ["from-user-data"]


def test_metadata_goes_direct_and_api_calls_use_the_proxy(cloud, add_node):
    stack = cloud.cloudformation.create_stack("prod")
    node = add_node("#muster\n[Signal]\nType=cloudformation\n", tags=stack.tags, metadata_tags=True)
    with Cloud() as proxy:
        # The proxy is a machine too, and would answer with its own identity.
        other = proxy.add_instance(user_data="#muster\n")
        proxy.inject(faults.reply(200), service="cloudformation")
        node.start({name: other.url for name in ("http_proxy", "https_proxy", "all_proxy", "ALL_PROXY")})
        node.wait_ready()
    assert node.status()["node"] == node.vm.id
    [proxied] = proxy.requests
    assert (proxied.service, proxied.form["UniqueId"]) == ("cloudformation", node.vm.id)


def test_the_address_and_region_come_from_the_identity_document(cloud, add_node, document):
    cloud.region = "eu-north-1"
    node = add_node(document, address="192.0.2.7").start().wait_ready()
    record = json.loads((node.runtime / "node.json").read_text())
    assert (record["platform_address"], record["region"]) == ("192.0.2.7", "eu-north-1")


@pytest.mark.parametrize("key, address", [("privateIPv4Address", "192.0.2.7"), ("primaryIPv6Address", "2001:db8::7")])
def test_the_address_is_found_without_the_deprecated_key(cloud, add_node, document, key, address):
    def rename(request, apply):
        reply = apply()
        reply.body = reply.body.replace('"privateIp"', f'"{key}"')
        return reply

    cloud.inject(rename, path="identity/document", times=None)
    node = add_node(document, address=address).start().wait_ready()
    assert json.loads((node.runtime / "node.json").read_text())["platform_address"] == address


def test_instances_on_one_listener_are_told_apart_by_source_address(cloud, add_node, document):
    add_node(source="127.0.0.2")
    assert_configured_by_user_data(cloud, add_node(document, source="127.0.0.1").start())


def multipart(ours):
    """Written by Python's email package, as cloud-init's own tools do."""
    whole = MIMEMultipart()
    for part in (MIMEText("#!/bin/sh\necho hello\n", "x-shellscript"), ours,
                 MIMEText("#cloud-config\nruncmd: []\n", "cloud-config")):
        whole.attach(part)
    return whole.as_bytes()


def plain_part(text):
    return multipart(MIMEText(text.decode(), "x-muster"))


WRAPPINGS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "mixed-line-ends": lambda text: text.replace(b"\n", b"\r\n", 2),
    "bom-and-no-final-newline": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").rstrip(),
    "gzip": gzip.compress,
    "base64": base64.encodebytes,
    "base64-of-gzip": lambda text: base64.b64encode(gzip.compress(text)),
    "mime": plain_part,
    "mime-with-crlf": lambda text: plain_part(text).replace(b"\n", b"\r\n"),
    "gzipped-mime": lambda text: gzip.compress(plain_part(text)),
    "mime-with-base64-part": lambda text: multipart(MIMEText(text.decode(), "x-muster", "utf-8")),
    "mime-with-gzipped-part": lambda text: multipart(MIMEApplication(gzip.compress(text), "x-gzip")),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_user_data_is_unwrapped(cloud, add_node, document, wrapping):
    assert_configured_by_user_data(cloud, add_node(WRAPPINGS[wrapping](document)).start())


@pytest.mark.parametrize("damage, cause", [
    (lambda text: gzip.compress(text)[:-4], "gzip"),
    (lambda text: base64.b64encode(text)[:-3], "base64"),
    (lambda text: plain_part(text).replace(b"\n\n", b"\n", 1), "MIME"),
    (lambda text: text.decode().encode("utf-16"), "UTF-16"),
], ids=["gzip", "base64", "mime", "utf-16"])
def test_user_data_that_cannot_be_read_is_a_failure(cloud, add_node, document, damage, cause):
    node = add_node(damage(document), webhook(cloud)).start()
    assert node.process.wait(180) == 78
    [signal] = cloud.signals  # none by the section in the damaged data
    assert (signal.status, signal.target) == ("failure", "signal")
    assert signal.reason.startswith("config: user data: ") and cause in signal.reason


def test_an_unprintable_byte_is_shown_in_the_reason(cloud, add_node, document):
    add_node(document + b"[No\x07de]\r\n").start()
    assert "\\x07" in cloud.wait_for_signals(1)[0].reason


@pytest.mark.parametrize("user_data", [None, "", "#!/bin/sh\ntrue\n", gzip.compress(b"#cloud-config\n{}\n")],
                         ids=["none", "empty", "script", "cloud-config"])
def test_somebody_elses_user_data_leaves_the_node_unconfigured(cloud, add_node, user_data):
    node = add_node(user_data).start()
    assert node.wait_signal_step()["state"] == "done"
    assert node.status()["state"] == "unconfigured"
    assert {request.service for request in cloud.requests} == {"imds"}
