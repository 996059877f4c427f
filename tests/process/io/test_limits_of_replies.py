"""Replies at and beyond the stated limits, read under a cap on memory and on processor time."""

import contextlib
import json
import subprocess
import uuid

import pytest

from lab.clouds import dns
from lab.clouds.azure import AzureCloud
from lab.local.caps import CAPS, KIB, LARGE_CAPS, MIB, caps, heaviest, run_capped
from lab.clouds.aws import Cloud, faults
from lab.clouds.wire import Listener, Response
from lab.engines.dockerd import wire
from lab.drivers import FleetDriver
from lab.clouds.gce import Gcp
from lab.local.aws import aws_nodes
from lab.clouds.openstack import OpenStack


def items(item, count):
    return ",".join([item] * count)


def ask_fleet(kind, service, fault, under, selector="tag:a=b", **fields):
    """The error of a discovery in which the fault makes every reply of the service, and how many it made."""
    with kind() as cloud:
        vm = cloud.add_instance(**fields)
        rule = cloud.inject(fault(vm), service=service, times=None)
        with FleetDriver(cloud.endpoints(vm), platform=cloud.platform) as fleet:
            subprocess.run([*under, f"--pid={fleet.process.pid}"], check=True)
            answer = fleet.discover(selector)
    assert answer.outcome == ("unknown" if answer.error else "ok")
    return answer.error, len(rule.hits)


def ec2_page(reservations=""):
    return f"<a><reservationSet>{reservations}</reservationSet><nextToken>t</nextToken></a>"


EC2_REPLIES = {
    "over 4 MiB": (lambda: faults.reply(200, " " * (4 * MIB + 1)), "limit of 4096 KiB"),
    "129 headers": (lambda: faults.reply(200, "", {f"X-{number}": "x" for number in range(129)}), "128 headers"),
    "33 levels": (lambda: faults.reply(200, "<a>" * MIB), "nested too deeply"),
    "nothing but elements": (lambda: faults.reply(200, f"<a>{'<b/>' * (MIB - 2)}</a>"), "too many elements"),
    "an entity bomb": (lambda: faults.reply(200, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), "DOCTYPE"),
    "endless pages": (lambda: faults.reply(200, ec2_page()), "200 pages"),
    "endless full pages": (lambda: faults.reply(200, ec2_page(
        f"<item><instancesSet>{'<item><instanceId>i</instanceId></item>' * 60_000}</instancesSet></item>")),
        "100000 entries"),
}


@pytest.mark.parametrize("name", EC2_REPLIES)
def test_ec2_reply(name):
    make, refusal = EC2_REPLIES[name]
    assert refusal in ask_fleet(Cloud, "ec2", lambda _: make(), CAPS)[0]


# LINK stands for the address of a next page.
ARM_PAGE = '{"nextLink":"LINK","value":[%s]}'
ARM_VM = json.dumps({"id": "/vm", "tags": {"a": "b"}, "properties": {"vmId": str(uuid.UUID(int=1))}})
GCE_PAGE = '{"kind":"compute#instanceAggregatedList","nextPageToken":"t","items":{"z":{"instances":[%s]}}}'
GCE_LAST = '{"kind":"compute#instanceAggregatedList","later":[%s]}'
ARM_LAST = '{"value":[],"later":[%s]}'
ARM_READ = "does not show this VM"  # said once every list has been read to its end

# The page, the words of the error, and how many pages are asked for.
JSON_REPLIES = {
    "azure: 8 MiB at its heaviest": (lambda: heaviest(ARM_LAST, 8 * MIB), ARM_READ, 3),
    "azure: over 8 MiB": (lambda: (ARM_LAST % "").ljust(8 * MIB + 1), "limit of 8192 KiB", 1),
    "azure: as many objects as its size allows": (
        lambda: (ARM_LAST % items("{}", MIB // 2)).ljust(8 * MIB), "limit of 1000000 values", 1),
    "azure: 33 levels": (lambda: ARM_LAST % ("[" * 31 + "]" * 31), "nesting too deep", 1),
    "azure: endless pages": (lambda: ARM_PAGE % "", "more than 200 pages", 200),
    "azure: endless full pages": (lambda: ARM_PAGE % items(ARM_VM, 50_000), "more than 100000 entries", 3),
    "azure: endless long ids": (lambda: ARM_PAGE % ARM_VM.replace("/vm", "/" * 7 * MIB), "without its ids", 1),
    "gce: 4 MiB at its heaviest": (lambda: heaviest(GCE_LAST, 4 * MIB), "", 1),
    "gce: over 4 MiB": (lambda: (GCE_LAST % "").ljust(4 * MIB + 1), "limit of 4096 KiB", 1),
    "gce: nothing but numbers": (lambda: GCE_LAST % items("0", 2 * MIB - 50), "limit of 1000000 values", 1),
    "gce: 33 levels": (lambda: GCE_LAST % ("[" * 31 + "]" * 31), "nesting too deep", 1),
    "gce: endless pages": (lambda: GCE_PAGE % "", "more than 200 pages", 200),
    "gce: endless full pages": (lambda: GCE_PAGE % items('{"id":"1234567890"}', 50_000), "100000 entries", 3),
    "gce: endless heavy pages": (lambda: GCE_PAGE % f"[{items('{}'.ljust(16), 190_000)}]", "1000000 values", 2),
}


@pytest.mark.parametrize("name", JSON_REPLIES)
def test_json_reply_of_a_cloud(name):
    make, words, pages = JSON_REPLIES[name]
    kind, service = (AzureCloud, "arm") if name.startswith("azure") else (Gcp, "compute")
    error, asked = ask_fleet(
        kind, service, lambda vm: faults.reply(200, make().replace("LINK", f"{vm.url}/subscriptions/a")), LARGE_CAPS)
    assert words in error and bool(error) == bool(words) and asked == pages


def test_a_reply_that_memory_does_not_suffice_for_is_not_taken_in_part():
    page = heaviest(GCE_LAST, 4 * MIB)
    assert "out of memory" in ask_fleet(Gcp, "compute", lambda _: faults.reply(200, page), CAPS)[0]


def test_members_of_a_gce_group():
    page = '{"nextPageToken":"t","managedInstances":[%s]}' % items('{"id":"1234567890"}', 50_000)
    error, asked = ask_fleet(Gcp, "compute", lambda _: faults.reply(200, page), LARGE_CAPS, "group",
                             group="zones/us-central1-a/instanceGroupManagers/voters")
    assert "more than 100000 entries" in error and asked == 3


METADATA = {
    "aws": (Cloud, "instance-identity/document", 128 * KIB),
    "aws user data": (Cloud, "user-data", 128 * KIB),
    "azure": (AzureCloud, "metadata/instance$", 512 * KIB),
    "gce user data": (Gcp, "attributes/user-data$", 256 * KIB),
    "openstack": (OpenStack, "meta_data", 256 * KIB),
    "openstack user data": (OpenStack, "user_data", 256 * KIB),
}


@pytest.mark.parametrize("name", METADATA)
def test_metadata_reply(tmp_path, name):
    """The true reply, filled up: first to one byte beyond the limit, and once that is refused, to the limit."""
    kind, path, limit = METADATA[name]
    user_data = "#cloud-config\n"

    def fill(_, apply):
        reply = apply()
        text = reply.body if isinstance(reply.body, str) else reply.body.decode()
        if text.startswith("{"):
            text = heaviest(text.rstrip()[:-1].replace("%", "%%") + ',"later":[%s]}', limit)
        return Response(reply.status, text.ljust(size, "\n"), reply.headers)

    with kind() as cloud, aws_nodes(tmp_path, cloud) as add_node:
        size = limit + 1
        cloud.inject(fill, path=path, times=None)
        node = add_node(attributes={"user-data": user_data}) if kind is Gcp else add_node(user_data)
        node.launcher = CAPS
        node.start().wait_log(f"beyond the limit of {limit // KIB} KiB")
        size = limit
        node.wait(lambda: node.step("config")["state"] == "done", "took the reply")


def serve_docker(stack, directory, listing):
    class Api(wire.Handler):
        def do_GET(self):
            self.answer(200, {"Api-Version": "1.44"}, listing if self.path.endswith("/nodes") else b"{}")

    stack.callback(wire.Server(str(directory / "sock"), Api, None).close)
    return f"[Cluster]\nType=swarm\n[Swarm]\nSocket={directory}/sock\n"


def serve_nomad(stack, directory, listing):
    server = "6dd2fcb1-792e-9e09-84c5-aaf1d7084e5b"
    replies = {"/v1/nodes": listing,
               "/v1/agent/self": '{"stats":{"nomad":{"leader_addr":"a"}},"member":{"Tags":{"id":"%s"}}}' % server,
               "/v1/operator/raft/configuration": '{"Servers":[{"ID":"%s","Voter":true}]}' % server}
    listener = Listener("127.0.0.1", 0, lambda request: Response(200, replies[request.path]))
    stack.callback(listener.close)
    (directory / "data/server").mkdir(parents=True)
    (directory / "data/server/node-id").write_text(server)
    return f"[Cluster]\nType=nomad\n[Nomad]\nPort={listener.port}\nTLS=off\nACL=no\n"


NODE = '{"ID":"listed","later":[%s]}'
SHORT_NODE = '{"ID":"listed"}'.ljust(20)


def most_keys(size):
    """One node with nearly a million keys, and a string with escapes for the rest: the most that json-c takes."""
    start = '[{"ID":"listed",%s,"rest":"' % ",".join(f'"{number}":0.1' for number in range(999_900))
    return (start + ("x" * 1022 + r"\n") * ((size - len(start)) // KIB - 1)).ljust(size - 3) + '"}]'


def ordinary_nodes(size):
    """Each takes 4 KiB, and has thirty small objects, as real ones do."""
    node = NODE % items('{"Type":"Network","Name":"overlay","Healthy":true}', 30)
    return f"[{items(node.ljust(4 * KIB - 2), size // (4 * KIB))}]".ljust(size)


# From the limit on the size to the reply; the number of nodes that are listed, or the words of the refusal; the caps.
ENGINE_REPLIES = {
    "ordinary nodes to the limit": (ordinary_nodes, lambda size: size // (4 * KIB), caps(128 * MIB)),
    "over the limit": (lambda size: "[]".ljust(size + 1), "beyond the limit of {} KiB", CAPS),
    "one node at its heaviest": (lambda size: heaviest(f"[{NODE}]", size), lambda _: 1, LARGE_CAPS),
    "one node with the most keys": (most_keys, lambda _: 1, LARGE_CAPS),
    "one node that is too heavy": (lambda _: f"[{NODE % items('{}'.ljust(16), 200_000)}]",
                                   "limit of 1000000 values", LARGE_CAPS),
    "as many objects as its size allows": (
        lambda size: f"[{items(NODE % items('{}', 1000), size // 16 // 1001)}]".ljust(size),
        "limit of 10000000 values", LARGE_CAPS),
    "ten million values": (lambda _: f"[{items(NODE % items('0', 999_900), 10)}]", lambda _: 10, LARGE_CAPS),
    "100,000 nodes": (lambda _: f"[{items(SHORT_NODE, 100_000)}]", lambda _: 100_000, LARGE_CAPS),
    "100,001 nodes": (lambda _: f"[{items(SHORT_NODE, 100_001)}]", "limit of 100000 entries", LARGE_CAPS),
    "32 levels": (lambda _: f"[{NODE % ('[' * 29 + ']' * 29)}]", lambda _: 1, CAPS),
    "33 levels": (lambda _: f"[{NODE % ('[' * 30 + ']' * 30)}]", "nesting too deep", CAPS),
    "marks within strings": (lambda _: f" [ {items(NODE % json.dumps(']},{[' + chr(34) + chr(92)), 2)} ]\n",
                             lambda _: 2, CAPS),
    "cut short": (lambda _: f"[{NODE % ''}", "not JSON", CAPS),
    "a last comma": (lambda _: f"[{NODE % ''},]", "not JSON", CAPS),
    "text after the end": (lambda _: f"[{NODE % ''}]]", "not JSON", CAPS),
}


@pytest.mark.parametrize("serve, limit", [(serve_docker, 32 * MIB), (serve_nomad, 64 * MIB)], ids=["docker", "nomad"])
@pytest.mark.parametrize("name", ENGINE_REPLIES)
def test_engine_reply(tmp_path_factory, serve, limit, name):
    make, expected, under = ENGINE_REPLIES[name]
    directory = tmp_path_factory.mktemp("e")  # short enough for a socket
    with contextlib.ExitStack() as stack:
        settings = serve(stack, directory, make(limit).encode())
        (directory / "conf").write_text(f"{settings}DataDirectory={directory}/data\n[Node]\nPlatform=none\nId=a\n"
                                        f"Address=127.0.0.1\n[Cluster]\nName=a\nStore=file://{directory}\n")
        status, said = run_capped(directory, "members", "--config", directory / "conf", under=under)
    if isinstance(expected, str):
        assert (status, said.count(" listed ")) == (1, 0) and expected.format(limit // KIB) in said, said[-500:]
    else:
        assert (status, said.count(" listed ")) == (0, expected(limit)), said[-500:]


@pytest.mark.parametrize("count, action, words", [(256, "found", ""), (257, "wait", "more than 256 records")])
@pytest.mark.parametrize("scheme", ["dns", "srv"])
def test_dns_answer(group, scheme, count, action, words):
    """Nothing listens at any of the addresses."""
    hosts = {f"n{number}.test": [("A", group.address(2 + number % 250))] for number in range(count)}
    with dns.Resolver() as resolver:
        resolver.records = {**hosts, "peers.test": [("SRV", (name, 2380)) if scheme == "srv" else records[0]
                                                    for name, records in hosts.items()]}
        node = group.add(Cluster={"Peers": f"{scheme}:peers.test", "Resolver": resolver.address}, Etcd={"TLS": "off"})
        node.write_config()
        status, said = run_capped(node.directory, "plan", "--json", "--config", node.config)
    assert status == 0, said
    row = next(row for row in json.loads(said)["steps"] if row["step"] == "cluster")
    assert row["action"] == action and words in row["reason"]
