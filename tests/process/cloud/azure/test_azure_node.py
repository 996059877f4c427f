"""`muster run` as an Azure VM: metadata, the report to the wire server, and the Application Health contract."""

import gzip
import http.client
import json
import os
import signal

import pytest

from lab.clouds.azure import AzureCloud
from lab.clouds.azure.voters import UniformVoters
from lab.local.checks import wait_verdict
from lab.clouds.aws import faults

SIGNAL = "#muster\n[Signal]\nType=azure\n"
HEALTHY, UNHEALTHY = ((200, {"ApplicationHealthState": state}) for state in ("Healthy", "Unhealthy"))


@pytest.fixture
def cloud():
    with AzureCloud() as cloud:
        yield cloud


def identity_of(node):
    return json.loads((node.runtime / "node.json").read_text())


def test_a_vm_learns_who_it_is_through_faults_and_past_a_proxy_and_reports_ready_once(cloud, add_node):
    poison = json.dumps({"compute": {"vmId": "0" * 36, "userData": ""}})
    for fault in (faults.reply(404, "<html>"), faults.reply(410, poison), faults.reply(429), faults.reply(200, poison),
                  faults.reply(200, " " * (1 << 20))):
        cloud.inject(fault, service="imds")
    # Who it is, but no word on user data: that is not "none".
    cloud.inject(faults.reply(200, '{"compute": {}}'), service="imds", skip=1)
    node = add_node(gzip.compress(SIGNAL.encode()), address="10.0.0.4")
    with AzureCloud() as proxy:
        node.start({"http_proxy": proxy.url, "all_proxy": proxy.url})
        assert node.wait_signal_step()["state"] == "done"
        assert proxy.requests == []
    assert (identity_of(node)["id"], identity_of(node)["platform_address"]) == (node.vm.id, "10.0.0.4")

    cloud.down("imds")
    assert "was sent earlier" in node.reboot().wait_signal_step()["detail"]
    assert node.verdicts() == ["success"]


def test_with_several_interfaces_the_listing_does_not_choose_the_address(add_node):
    node = add_node(SIGNAL, address="10.0.0.4", second_address="10.9.0.4").start().wait_ready()
    assert identity_of(node)["platform_address"] is None


def test_a_report_is_repeated_with_a_fresh_goal_state(cloud, add_node):
    node = add_node(SIGNAL)
    cloud.inject(faults.reply(200, "<html/>"), service="wire")
    cloud.inject(faults.reply(403), service="wire", method="POST")
    cloud.inject(faults.before(lambda _: setattr(node.vm, "incarnation", 2)), service="wire", method="POST")
    node.start().wait_signal_step()
    assert [request.status for request in cloud.requests_to("wire") if request.method == "POST"] == [403, 410, 200]
    assert node.verdicts() == ["success"]


def test_a_failure_is_reported_with_its_cause_as_text(cloud, add_node):
    node = add_node(SIGNAL + f"[Volume data]\nWhere=/srv\nDevice=</Description>&é{'x' * 200}\n").start()
    verdict = wait_verdict(node.group, node)
    assert verdict.status == "failure" and "Device=</Description>&??xx" in verdict.reason
    assert len(verdict.reason) <= 512 and node.vm.provisioning == "Failed"


def test_another_platform_tells_no_wire_server(cloud, add_node):
    node = add_node(image_config="[Node]\nPlatform=none\n[Signal]\nType=azure\n").start()
    assert "not an Azure VM" in node.wait_failed("signal")
    assert cloud.requests == []


def probe(node):
    """As the extension does."""
    connection = http.client.HTTPConnection(node.address, 8080, timeout=60)
    try:
        connection.request("GET", "/azure", headers={"User-Agent": "ApplicationHealthExtension/1.0"})
        reply = connection.getresponse()
        return reply.status, json.load(reply) if reply.status == 200 else None
    except ConnectionError:
        return None
    finally:
        connection.close()


def test_application_health_waits_for_membership_and_outlasts_lost_quorum(tmp_path, cloud):
    with UniformVoters(tmp_path, cloud) as voters:
        held = cloud.inject(faults.reply(503), service="blob", times=None)
        first = voters.launch()
        assert first.wait(lambda: probe(first), "opened its health port") == (503, None)
        held.remove()
        voters.succeed(first)
        assert probe(first) == HEALTHY

        second, = voters.form(1)
        second.kill()
        first.reboot()
        first.wait(lambda: probe(first) == HEALTHY, "was healthy without quorum")
        assert first.status()["state"] != "ready"

        def is_unhealthy():
            if pid := first.engine_pid():
                os.kill(pid, signal.SIGKILL)
            return probe(first) == UNHEALTHY

        first.wait(is_unhealthy, "was unhealthy without its engine")
        assert "eyJ0eXAi" not in first.public_text()


CLUSTER = "[Cluster]\nType=etcd\nName=prod\nStore="
VOLUME = "[Volume data]\nWhere=/srv\nDevice="


@pytest.mark.parametrize("text, cause", [
    ("[Node]\nAzureIdentity=voters", "client id, which is a UUID"),
    ("[Node]\nPlatform=aws\n[Signal]\nType=azure", "Type=azure needs Azure"),
    (CLUSTER + "azblob://acme.blob.core.windows.net/muster", "an account of 3 to 24"),
    (CLUSTER + "azblob://acme", "a container of 3 to 63"),
    (CLUSTER + "azblob://acme/a--b/prod", "a container of 3 to 63"),
    (CLUSTER + "azblob://acme/muster/prod?sig=secret", "a prefix of at most 512"),
    (VOLUME + "azure:disk:data", "needs Attach=yes"),
    (VOLUME + "azure:lun0\nAttach=yes", "azure:disk:NAME"),
    (VOLUME + "azure:disk:../x\nAttach=yes", "like azure:disk:NAME"),
    (VOLUME + "azure:tag:=x\nAttach=yes", "like azure:tag:KEY=VALUE"),
    (VOLUME + "azure:disk:a\nAttach=yes\n[Volume b]\nWhere=/b\nDevice=azure:disk:A\nAttach=yes", "the same disk"),
])
def test_a_mistake_is_found_offline(mistake_in, text, cause):
    said = mistake_in(text + "\n")
    assert cause in said and "secret" not in said
