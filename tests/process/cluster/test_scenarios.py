"""The life of an etcd cluster, the same on every cloud, under the user data and the role that muster ships for it."""

import pytest

from lab.clouds.azure import AzureCloud
from lab.clouds.azure.voters import AzureVoters
from lab.local.checks import assert_one_cluster, assert_signalled_once
from lab.clouds.aws import Cloud
from lab.clouds.gce import Gcp
from lab.clouds.gce.deployment import GceVoters
from lab.clouds.hetzner import Hetzner
from lab.clouds.hetzner.deployment import HetznerVoters
from lab.local.scaling import Voters, writing_client

CLOUDS = {
    "aws": (Cloud, Voters),
    "azure": (AzureCloud, AzureVoters),
    "gce": (Gcp, GceVoters),
    "hetzner": (Hetzner, HetznerVoters),
}


@pytest.fixture(params=CLOUDS)
def voters(request, tmp_path):
    make_cloud, make_voters = CLOUDS[request.param]
    with make_cloud() as cloud, make_voters(tmp_path, cloud) as voters:
        yield voters


def assert_cluster_of(voters, count):
    nodes = voters.live()
    assert len(nodes) == count
    assert_one_cluster(voters, nodes)
    assert_signalled_once(voters, nodes)


def replace(voters, node):
    voters.destroy(node)
    voters.form(1)
    assert_cluster_of(voters, 3)


def roll(voters, nodes, launch_first):
    for node in nodes:
        if launch_first:
            voters.form(1)
        voters.take_out(node)
        if not launch_first:
            voters.form(1)
    assert_cluster_of(voters, 3)


def test_form_replace_roll_and_leave_on_notice(voters):
    """The roll is of one VM here, and of all three below."""
    first = voters.form(3)
    assert_cluster_of(voters, 3)
    cluster_id = first[0].cluster_id()

    with writing_client(voters):
        replace(voters, next(node for node in first if node is not voters.leader()))
        roll(voters, voters.live()[:1], launch_first=True)
        voters.retire(voters.leader())
    assert_cluster_of(voters, 2)
    assert voters.live()[0].cluster_id() == cluster_id


@pytest.mark.long
@pytest.mark.parametrize("launch_first", [True, False], ids=["launch-first", "terminate-first"])
def test_a_roll_of_every_vm_loses_no_write(voters, launch_first):
    old = voters.form(3)
    cluster_id = old[0].cluster_id()

    with writing_client(voters):
        roll(voters, old, launch_first)
        replace(voters, voters.leader())
    assert voters.live()[0].cluster_id() == cluster_id
