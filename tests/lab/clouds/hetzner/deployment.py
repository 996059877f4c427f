"""A group of local nodes with the configuration of packaging/hetzner, and read-only tokens as there."""

import re
from string import Template

from lab.drivers import ROOT
from lab.local.aws import webhook
from lab.local.scaling import Voters

DIRECTORY = ROOT / "packaging/hetzner"
LOCATIONS = ("fsn1", "nbg1", "hel1")


def configuration(engine, s3_endpoint, role, network="10.77.0.0/24"):
    return Template((DIRECTORY / "muster.conf.tftpl").read_text()).substitute(
        network=network, bucket="acme", engine=engine, name="prod", voter_count=3, s3_endpoint=s3_endpoint,
        s3_region="us-east-1", role=role)


class HetznerVoters(Voters):
    def deploy(self):
        self.bucket = self.cloud.s3.create_bucket("acme")
        self.environment = self.cloud.add_user().environment
        text = configuration(self.engine.type, self.cloud.url, webhook(self.cloud))
        return re.sub("Address=.*\n", "", text).replace("GoneAfter=30s", "GoneAfter=1s")

    def create_vm(self, address, user_data):
        return self.cloud.add_instance(address, user_data=user_data, group=1, read_only=True,
                                       zone=LOCATIONS[len(self.cloud.instances) % 3])

    def verdicts(self, node):
        return [each.status for each in self.cloud.signals if each.node == node.name]

    def delete_vm(self, vm):
        self.cloud.delete(vm)

    def give_notice(self, node):
        """Hetzner gives none, so the operator runs `muster leave` first."""
        left = node.muster("leave", "--yes")
        assert left.returncode == 0, left.stderr
        return lambda: True

    def take_out(self, node):
        self.destroy(node)
