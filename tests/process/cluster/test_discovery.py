"""Peers= as the guard before a founding. `muster plan` takes the same decision as a boot, and is quicker."""

import json
import math
import socket

import pytest

from lab.clouds import dns
from lab.clouds.aws import faults
from lab.clouds.sites import CLOUDS, aws_role, open_site


@pytest.fixture
def resolver():
    with dns.Resolver() as resolver:
        yield resolver


@pytest.fixture
def busy(cloud, group):
    """A peer whose peer port is open, but that does not prove itself free of a cluster."""
    cloud.listen(group.address(200), 2380)
    return group.address(200)


@pytest.fixture
def idle(group):
    return group.address(201)


def decision(node):
    node.write_config()
    result = node.muster("plan", "--json", "--config", node.config)
    assert result.stdout, result.stderr
    [row] = [row for row in json.loads(result.stdout)["steps"] if row["step"] == "cluster"]
    return row["action"], row["reason"]


@pytest.fixture
def by_dns(group, resolver):
    return lambda peers: decision(group.add(Cluster={"Peers": peers, "Resolver": resolver.address},
                                            Etcd={"TLS": "off"}))


def test_every_address_of_a_name_is_asked(resolver, by_dns, busy, idle):
    resolver.records = {"peers.test": [("CNAME", "all.test")], "all.test": [("A", idle)]}
    assert by_dns("dns:peers.test")[0] == "found"
    resolver.records["all.test"].append(("A", busy))
    action, reason = by_dns("dns:peers.test")
    assert action == "wait" and f"{busy}:2380" in reason
    assert by_dns("dns:peers.test:2390")[0] == "found"


def test_a_service_too_long_for_a_datagram_is_read_whole_with_its_ports(cloud, resolver, by_dns, idle):
    port = cloud.listen(idle).port
    resolver.records = {f"node{i}.test": [("A", idle)] for i in range(30)}
    resolver.records["_etcd._tcp.test"] = [("SRV", (name, 2380)) for name in resolver.records]
    assert by_dns("srv:_etcd._tcp.test")[0] == "found"
    resolver.records["_etcd._tcp.test"].append(("SRV", ("node0.test", port)))
    action, reason = by_dns("srv:_etcd._tcp.test")
    assert action == "wait" and f"{idle}:{port}" in reason


def test_the_other_family_is_asked_only_when_a_name_has_no_address_of_ours(resolver, by_dns, busy, idle):
    resolver.records = {"peers.test": [("AAAA", f"::ffff:{busy}")]}
    assert by_dns("dns:peers.test")[0] == "wait"
    resolver.records["peers.test"].append(("A", idle))
    assert by_dns("dns:peers.test")[0] == "found"


@pytest.mark.parametrize("peers", ["dns:peers.test", "srv:peers.test"])
@pytest.mark.parametrize("entry, action", [
    (dns.NXDOMAIN, "found"), ([], "found"), ([("SRV", (".", 0))], "found"),
    (dns.SERVFAIL, "wait"), (dns.REFUSED, "wait"), ([("A", b"\x7f"), ("SRV", b"\0")], "wait"),
], ids=["no name", "no record", "no service", "failure", "refusal", "malformed"])
def test_only_a_name_that_is_proven_empty_lets_a_node_found(resolver, by_dns, peers, entry, action):
    resolver.records = {"peers.test": entry}
    assert by_dns(peers)[0] == action
    assert "peers.test" in resolver.questions


def test_a_target_that_cannot_be_looked_up_blocks(resolver, by_dns):
    resolver.records = {"peers.test": [("SRV", ("one.test", 2380))], "one.test": dns.SERVFAIL}
    action, reason = by_dns("srv:peers.test")
    assert action == "wait" and "Peers=srv:peers.test: looking up one.test" in reason


def test_an_alias_that_was_not_followed_blocks(resolver, by_dns):
    resolver.records, resolver.recursive = {"peers.test": [("CNAME", "elsewhere.test")]}, False
    assert by_dns("dns:peers.test")[0] == "wait"


def test_a_silent_resolver_blocks(group):
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        settings = {"Peers": "dns:peers.test", "Resolver": f"127.0.0.1:{silent.getsockname()[1]}"}
        action, reason = decision(group.add(Cluster=settings))
    assert action == "wait" and "no resolver gave an answer" in reason


@pytest.fixture
def voters(cloud):
    return cloud.autoscaling.create_group("voters", tags={"cluster": "prod"})


@pytest.fixture(params=["group", "tag:cluster=prod"])
def on_aws(request, cloud, group, voters):
    vm = cloud.add_instance(address=group.address(1))
    voters.launch(vm)
    node = group.add(Node={"Platform": "aws", "Id": None}, Cluster={"Peers": request.param}, Etcd={"TLS": "off"},
                     Endpoints=dict.fromkeys(["Metadata", "EC2", "AutoScaling"], vm.url))
    node.vm = vm
    return node


def test_only_a_vm_that_runs_in_service_is_asked(cloud, voters, on_aws, busy):
    peer = cloud.add_instance(address=busy)
    cloud.ec2.page_size = 1
    voters.launch(peer)
    for peer.state, action in [("running", "wait"), ("pending", "wait"), ("stopped", "found"),
                               ("shutting-down", "found"), ("terminated", "found")]:
        assert decision(on_aws)[0] == action, peer.state
    voters.launch(peer, into="Warmed:Running")
    assert decision(on_aws)[0] == "found"


def test_a_vm_without_an_address_blocks(cloud, voters, on_aws):
    peer = cloud.add_instance(address="")
    voters.launch(peer)
    assert f"{peer.id} has no address yet" in decision(on_aws)[1]


@pytest.mark.parametrize("service", ["ec2", "autoscaling"])
def test_a_failed_listing_blocks(cloud, on_aws, service):
    cloud.inject(faults.reply(500), service=service, times=None)
    action, reason = decision(on_aws)
    assert action == "wait" and f"{service}:Describe" in reason


def test_a_node_founds_once_the_listing_shows_it_and_asks_sparingly_until_then(cloud, group, on_aws):
    on_aws.vm.unlisted = math.inf
    on_aws.start().wait_log("not founding")
    cloud.wait_for(lambda: len(listings(cloud)) >= 4)
    assert group.roster() is None
    first, *_, fourth = listings(cloud)[:4]
    assert fourth.time - first.time >= (0.2 + 0.4 + 0.8) / 2
    on_aws.vm.unlisted = 0
    on_aws.wait_ready()


def listings(cloud):
    return [request for request in cloud.requests_to("ec2") if "tag:" in request.form.get("Filter.1.Name", "")]


@pytest.fixture(params=CLOUDS)
def site(request, tmp_path):
    with open_site(request.param, tmp_path) as site:
        yield site


def test_the_group_is_asked_by_default(site):
    node = site.node()
    site.vm(address=site.group.address(201))
    assert decision(node)[0] == "found"
    busy = site.add_busy_vm()
    action, reason = decision(node)
    assert action == "wait" and f"{busy.address}:2380" in reason and "Peers=none" in reason


@pytest.mark.parametrize("cluster", [{"Peers": "none"}, {"Store": None, "Size": 1},
                                     {"Store": None, "Size": 1, "Peers": "none"}], ids=["none", "lone", "both"])
def test_the_group_is_not_asked_against_the_configuration(site, cluster):
    site.add_busy_vm()
    site.node(cluster).start().wait_log("claims the founding")
    assert site.cloud.requests_to(site.api) == []


def test_a_vm_in_no_group_or_without_the_permission_founds_unasked(site):
    site.add_busy_vm()
    for fields in [{"grouped": False}, *site.unable]:
        assert decision(site.node(**fields))[0] == "found", fields


@pytest.mark.parametrize("fault", [faults.reply(503), faults.reply(403, "<html>Blocked"), faults.drop(),
                                   faults.reply(200, '{"value": [')], ids=["503", "a proxy", "dropped", "cut short"])
def test_an_outage_is_no_denial(site, fault):
    site.cloud.inject(fault, service=site.api, times=None)
    action, reason = decision(site.node())
    assert action == "wait" and "listing this VM's group" in reason and "Peers=none" in reason


@pytest.mark.parametrize("site", ["aws"], indirect=True)
def test_the_permission_to_see_who_is_gone_suffices_on_aws(site):
    busy = site.add_busy_vm()
    assert f"{busy.address}:2380" in decision(site.node(**aws_role("ec2:DescribeInstances")))[1]
    assert decision(site.node(grouped=False, **aws_role("ec2:DescribeInstances")))[0] == "found"


@pytest.mark.parametrize("site", ["aws"], indirect=True)
def test_a_vm_that_its_group_does_not_list_yet_is_not_in_no_group(site):
    node = site.node()
    del site.cloud.autoscaling.groups["voters"].states[node.vm.id]
    assert decision(node)[0] == "wait"
    node.vm.target_state = "Detached"
    assert decision(node)[0] == "found"


def test_by_default_a_node_with_the_wrong_store_waits_beside_its_groups_cluster(site, tmp_path):
    member = site.node().start().wait_ready()
    (wrong := tmp_path / "wrong").mkdir()
    node = site.node({"Store": f"file://{wrong}"})
    node.start().wait_log("not founding")
    detail = node.step("cluster")["detail"]
    assert member.address in detail and "Peers=none" in detail and not (wrong / "roster.json").exists()


def test_peers_none_is_refused_without_a_store(mistake_in):
    assert "must list every voter" in mistake_in("[Cluster]\nType=etcd\nName=prod\nStore=none\nPeers=none\n")


def test_a_node_with_the_wrong_store_founds_nothing_beside_the_cluster_that_dns_shows(group, resolver, tmp_path):
    [member] = group.form(1)
    resolver.records = {"peers.test": [("A", member.address)]}
    (wrong := tmp_path / "wrong").mkdir()
    node = group.add(Cluster={"Store": f"file://{wrong}", "Peers": "dns:peers.test", "Resolver": resolver.address})
    node.start().wait_log("not founding")
    assert member.address in node.step("cluster")["detail"] and not (wrong / "roster.json").exists()


@pytest.mark.parametrize("line, cause", [
    ("Peers=dns:", "full host name"), ("Peers=dns:etcd", "full host name"), ("Peers=dns:10.0.0.1", "full host name"),
    ("Peers=dns:a..test", "full host name"), (f"Peers=srv:{'a' * 64}.test", "full name"),
    ("Peers=tag:name", "tag:KEY=VALUE"), ("Peers=tag:=x", "tag:KEY=VALUE"), ("Peers=tag:x=", "tag:KEY=VALUE"),
    ("Peers=groups", "or dns:NAME"), ("Peers=group", "needs a cloud"), ("Resolver=dns.test", "IPv4 address"),
    ("Peers=none 10.0.0.1", "cannot be combined"), ("TerminationHook=leave", "Platform= is none"),
])
def test_a_mistake_is_found_offline(mistake_in, line, cause):
    said = mistake_in(f"[Node]\nPlatform=none\n[Cluster]\nType=etcd\nName=prod\nStore=file:///store\n{line}\n")
    assert "muster.conf:7:" in said and cause in said
