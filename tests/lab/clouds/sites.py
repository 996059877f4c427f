"""Local etcd nodes with a file:// store, each on a VM of one group in any of the stand-in clouds."""

import configparser
import contextlib

from lab.drivers import AGENT
from lab.local import Group

from .aws import Cloud
from .aws.iam import Policy
from .azure import GROUP, AzureCloud, Identity, ScaleSet
from .gce import Gcp
from .hetzner import Hetzner


def aws_vm(cloud, grouped=True, **fields):
    vm = cloud.add_instance(**fields)
    if grouped:
        (cloud.autoscaling.groups.get("voters") or cloud.autoscaling.create_group("voters")).launch(vm)
    return vm


def azure_vm(mode):
    scale_set = ScaleSet("voters", mode)
    return lambda cloud, grouped=True, **fields: cloud.add_instance(scale_set=scale_set if grouped else None, **fields)


def gce_vm(cloud, grouped=True, **fields):
    return cloud.add_instance(group="zones/us-central1-a/instanceGroupManagers/voters" if grouped else None, **fields)


def hetzner_vm(cloud, grouped=True, **fields):
    return cloud.add_instance(group=1 if grouped else None, **fields)


def azure_role(*actions):
    return {"identities": [Identity(grants=[(action, GROUP) for action in actions])]}


def aws_role(*actions):
    return {"policy": Policy([{"Effect": "Allow", "Action": list(actions), "Resource": "*"}])}


AZURE_UNABLE = [{"identities": []}, azure_role(), azure_role("Microsoft.Storage/storageAccounts/read"),
                azure_role("Microsoft.Compute/virtualMachines/read")]

# The stand-in, how to add a VM to it, the API that lists VMs, and the VMs that cannot list their group.
CLOUDS = {
    "aws": (Cloud, aws_vm, "ec2", [{"role": None}, aws_role("s3:*"), aws_role("autoscaling:*")]),
    "azure-flexible": (AzureCloud, azure_vm("Flexible"), "arm", AZURE_UNABLE),
    "azure-uniform": (AzureCloud, azure_vm("Uniform"), "arm", AZURE_UNABLE),
    "gce": (Gcp, gce_vm, "compute", [{"role": None}, {"grants": []}, {"scopes": False}]),
    "hetzner": (Hetzner, hetzner_vm, "api", [{"role": None}]),
}


class Site:
    """A group of VMs whose configuration has a store and, unless a test adds it, no Peers=."""

    def __init__(self, group, add_vm, api, unable):
        self.group, self.cloud, self.api, self.unable = group, group.cloud, api, unable
        self.vm = lambda **fields: add_vm(self.cloud, **fields)

    def node(self, cluster=None, **fields):
        vm = self.vm(address=self.group.address(len(self.group.nodes) + 1), **fields)
        sections = configparser.ConfigParser(interpolation=None)
        sections.optionxform = str
        sections.read_string(self.cloud.endpoints(vm))
        node = self.group.add(Node={"Platform": self.cloud.platform, "Id": None}, Cluster=cluster or {},
                              Etcd={"TLS": "off"}, **{name: dict(sections[name]) for name in sections.sections()})
        node.vm = vm
        return node

    def add_busy_vm(self):
        self.cloud.listen(self.group.address(200), 2380)
        return self.vm(address=self.group.address(200))


@contextlib.contextmanager
def open_site(name, directory):
    make_cloud, *rest = CLOUDS[name]
    with make_cloud() as cloud, Group(directory, cloud, AGENT) as group:
        yield Site(group, *rest)
