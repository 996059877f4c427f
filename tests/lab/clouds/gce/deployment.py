"""The deployment of packaging/gce in the stand-in, and a group of local etcd nodes that run under it."""

from string import Template
from unittest import mock

import yaml

from lab.drivers import ROOT
from lab.local.scaling import Voters

from .model import Grant

DIRECTORY = ROOT / "packaging/gce"
BUCKET = "acme-prod-etcd-muster"


class Deployment:
    def __init__(self, cloud, voter_count=3):
        self.cloud = cloud
        self.bucket = cloud.storage.create_bucket(BUCKET)
        self.bucket.write_interval = 1
        self.user_data = Template((DIRECTORY / "muster.conf.tftpl").read_text()).substitute(
            bucket=BUCKET, name="etcd", voter_count=voter_count)
        self.grants = [Grant(grant["permissions"], f"{BUCKET}/{grant['prefix']}" if grant["scope"] == "bucket" else "")
                       for grant in yaml.safe_load((DIRECTORY / "roles.yaml").read_text()).values()]

    def launch(self, **fields):
        return self.cloud.add_instance(**{
            "user_data": self.user_data, "grants": self.grants, "attributes": {"enable-guest-attributes": "TRUE"},
            "group": "regions/us-central1/instanceGroupManagers/etcd-voters",
            "zone": "us-central1-" + "abc"[len(self.cloud.instances) % 3], **fields})


class GceVoters(Voters):
    def deploy(self):
        self.deployment = Deployment(self.cloud)
        self.bucket = self.deployment.bucket
        return self.deployment.user_data

    def verdicts(self, node):
        return [each.status for each in self.cloud.signals if each.node == node.name]

    def delete_vm(self, vm):
        self.cloud.compute.delete(vm)

    def give_notice(self, node):
        """GCE takes no answer; this stands for a notice that is long enough."""
        node.vm.preempted = True
        return lambda: "the cloud may take this VM now" in node.log()

    def take_out(self, node):
        """A group gives no notice."""
        self.destroy(node)

    def recreate(self, old):
        """As a stateful group does: a VM with a new id, at the old address. Its disk is for the caller to move."""
        self.destroy(old)
        with mock.patch.object(self, "address", lambda _: old.address):
            return self.launch(disk=False)
