"""The deployment of packaging/gce in the stand-in, and a group of local nodes that run under it."""

from string import Template
from unittest import mock

import yaml

from lab.clouds.engines import blanks
from lab.drivers import ROOT
from lab.local.scaling import Voters

from .model import Grant

DIRECTORY = ROOT / "packaging/gce"
BUCKET = "acme-prod-etcd-muster"
HOST = "etcd.muster.internal"


class Deployment:
    """`user_data` and `grants` are the voters'."""

    def __init__(self, cloud, voter_count=3, engine="etcd"):
        self.cloud, self.voter_count, self.engine = cloud, voter_count, engine
        self.bucket = cloud.storage.create_bucket(BUCKET)
        self.bucket.write_interval = 1
        self.store = f"gs://{BUCKET}/cluster"
        self.user_data, self.grants = self.user_data_of("voter"), self.grants_of("voter")

    def user_data_of(self, role, engine=None):
        engine = engine or self.engine
        return Template((DIRECTORY / "muster.conf.tftpl").read_text()).substitute(
            bucket=BUCKET, name="etcd", settings="", **blanks(engine, role, self.voter_count, HOST))

    @staticmethod
    def grants_of(role):
        return [Grant(grant["permissions"], f"{BUCKET}/{prefix}" if grant["scope"] == "bucket" else "")
                for grant in yaml.safe_load((DIRECTORY / "roles.yaml").read_text()).values() if role in grant["roles"]
                for prefix in grant.get("prefixes", [""])]

    def launch(self, role="voter", **fields):
        return self.cloud.add_instance(**{
            "user_data": self.user_data_of(role), "grants": self.grants_of(role),
            "attributes": {"enable-guest-attributes": "TRUE"},
            "group": f"regions/us-central1/instanceGroupManagers/etcd-{role}s",
            "zone": "us-central1-" + "abc"[len(self.cloud.instances) % 3], **fields})


class GceVoters(Voters):
    def deploy(self):
        self.deployment = Deployment(self.cloud, engine=self.engine.type)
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
