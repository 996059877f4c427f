"""An Auto Scaling group's health checks and hooks, and CloudFormation's rolling update."""

from lab.clouds.upkeep import Upkeep
from lab.local.checks import wait_verdict
from lab.local.scaling import Voters, without_volume


class AwsUpkeep(Upkeep, Voters):
    def adapt(self, user_data):
        return without_volume(user_data)

    def action_of(self, node):
        return next(action for action in reversed(self.scaling.actions) if action.instance is node.vm)

    def terminate(self, node):
        """An instance that runs answers the hook, and for any other it times out. The volume goes with it."""
        action = self.action_of(node)
        if action.destination != "Terminated":
            action = self.scaling.terminate(node.vm)
        if node.process.poll() is None:
            node.wait(lambda: action.result, "answered its termination hook")
        self.lose(node)

    def is_unhealthy(self, node):
        if self.deployment.properties("Voters")["HealthCheckType"] == "ELB":
            return self.probe(node, self.deployment.properties("Targets")["HealthCheckPath"]) is None
        return node.vm.state != "running"

    def repair(self, node):
        action = self.action_of(node)
        if action.launching and action.active and node.process.poll() is not None:  # so no heartbeats come
            self.scaling.finish(action, "ABANDON")
        if self.action_of(node).destination == "Terminated" or (self.repairs and self.is_unhealthy(node)):
            self.terminate(node)

    def stop_through_api(self, node):
        return not self.deployment.machines["voter"].get("DisableApiStop") and super().stop_through_api(node)

    def keep(self, node):
        """The hook must still wait, heartbeats and all, after the boot has failed."""
        action = self.action_of(node)
        assert wait_verdict(self, node).status == "failure"
        before = action.heartbeats
        node.wait(lambda: action.heartbeats > before or not action.active, "sent another heartbeat")
        assert action.launching and action.active, "the instance was abandoned before anyone could log in"
        self.scaling.finish(action, "CONTINUE")

    def retry(self, node):
        self.terminate(node)
        self.fill()

    def replace_in_roll(self, old, image):
        policy = self.deployment.resources["Voters"]["UpdatePolicy"]["AutoScalingRollingUpdate"]
        assert policy["MaxBatchSize"] == 1 and policy["WaitOnResourceSignals"], "the stand-in knows no other"
        if policy["MinInstancesInService"] < self.size:
            self.terminate(old)
        with self.image(image):
            new = self.launch()
        joined = new.wait(lambda: self.verdicts(new), "signalled the stack") == ["success"]
        if (surplus := old if joined else new) in self.vms():
            self.terminate(surplus)
        return joined
