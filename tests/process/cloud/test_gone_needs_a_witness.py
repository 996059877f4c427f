"""A voter is down, and a newcomer's listing lacks its VM. That proves it gone only if the listing could show it."""

import math

import pytest

from lab.clouds.azure import GROUP
from lab.clouds.sites import open_site
from lab.local.checks import assert_one_cluster
from lab.local.scaling import Voters

ELSEWHERE = {
    "aws": {"account": "999999999999"},
    "azure-flexible": {"group": GROUP.replace("8d10da13", "99999999")},
    "gce": {"account": "999999999999"},
    "hetzner": {"account": "another project"},
}
GONE = "1 of its 1 voters are gone"


@pytest.fixture(params=ELSEWHERE)
def site(request, tmp_path):
    with open_site(request.param, tmp_path) as site:
        site.elsewhere = ELSEWHERE[request.param]
        site.group.configure(Cluster={"Peers": "none", "GoneAfter": "1s", "WatchEvery": "1s"})
        yield site


def delete(vm):
    """Without a record of the deletion, so that only its absence tells."""
    vm.state, vm.unlisted = "terminated", math.inf


def named(node):
    """With Id=, though that is what the platform would have said."""
    node.settings["Node"]["Id"] = node.vm.id
    return node


def assert_not_gone(site, voter, newcomer):
    newcomer.settings["Node"]["Timeout"] = "8s"
    cause = newcomer.start().wait_failed()
    assert "timed out" in cause and GONE not in newcomer.log()
    assert [each["state"] for each in site.group.roster()["voters"] if each["node"] == voter.vm.id] == ["member"]


def test_a_deleted_voter_of_the_same_account_is_gone(site):
    voter = site.node().start().wait_ready()
    voter.kill()
    delete(voter.vm)
    assert GONE in site.node().start().wait_failed()


def test_a_voter_in_another_account_is_not(site):
    voter = site.node(**site.elsewhere).start().wait_ready()
    voter.kill()
    assert_not_gone(site, voter, site.node())


def test_nor_is_one_with_an_id_of_its_own(site):
    voter = named(site.node()).start().wait_ready()
    voter.kill()
    delete(voter.vm)
    assert_not_gone(site, voter, named(site.node()))


@pytest.mark.parametrize("site", ["aws"], indirect=True)
def test_nor_is_one_that_static_keys_of_another_account_cannot_see(site):
    """Azure and GCE take no static keys for their listings, and name the VM's own account in each request."""
    site.group.environment = site.cloud.add_user("999999999999").environment
    voter = site.node(role=None).start().wait_ready()
    voter.kill()
    newcomer = site.node(role=None)
    assert_not_gone(site, voter, newcomer)
    assert site.cloud.requests_to("ec2")


def test_a_dead_voter_that_its_group_holds_at_the_termination_hook_is_replaced(cloud, tmp_path):
    with Voters(tmp_path, cloud) as voters:
        dead, *survivors = voters.form(3, **voters.engine.eager)
        dead.kill()
        action = voters.scaling.terminate(dead.vm)
        assert_one_cluster(voters, [*survivors, *voters.form(1, **voters.engine.eager)])
        assert dead.vm.state == "running" and action.result is None
