"""A scale set of local etcd nodes, for the scenarios that every cloud runs."""

import json

from lab.local.scaling import Voters

from .deployment import Deployment
from .model import Identity


class AzureVoters(Voters):
    mode = "Flexible"
    guest_agent = False

    def deploy(self):
        self.deployment = Deployment(self.cloud, self.mode, engine=self.engine.type, guest_agent=self.guest_agent)
        # Azure soon stops listing a deleted VM, and a test cannot wait for minutes.
        return self.deployment.user_data.replace("GoneAfter=3min", "GoneAfter=1s")

    def create_vm(self, address, user_data):
        """With a second identity, as a monitoring policy would add."""
        return self.deployment.launch(address=address, user_data=user_data, provisioning="Creating",
                                      identities=[Identity("monitor", grants=[]), self.deployment.identity])

    def roster(self):
        text = self.deployment.container.objects.get("cluster/roster.json")
        return json.loads(text) if text else None

    def verdicts(self, node):
        return [each.status for each in self.cloud.signals if each.node == node.name and each.kind == "azure"]

    def give_notice(self, node):
        event = self.cloud.metadata.schedule("Terminate", node.vm)
        return lambda: event["EventStatus"] == "Started"


class UniformVoters(AzureVoters):
    mode = "Uniform"
