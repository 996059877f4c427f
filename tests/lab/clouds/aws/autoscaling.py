"""Auto Scaling groups: lifecycle states, hooks and warm pools. Only a test launches or terminates."""

import threading
import uuid
from dataclasses import dataclass
from typing import Callable, Optional
from xml.sax.saxutils import escape

from .errors import ApiError, xml_response
from .model import ACCOUNT, Instance, Signal
from .query import numbered, only_parameters, page
from lab.clouds.wire import Request, Response


@dataclass
class Action:
    """One wait of one instance at one hook."""

    instance: Instance
    hook: Optional[str]
    launching: bool
    destination: str
    active: bool = False
    heartbeats: int = 0
    result: Optional[str] = None  # CONTINUE or ABANDON


class ScalingGroup:
    """Each move returns its Action. With `late`, the metadata service shows the move at once, but the
    action is not there until begin()."""

    def __init__(self, name: str, arn: str, changed: threading.Condition, launch_hook: Optional[str] = None,
                 termination_hook: Optional[str] = None, tags: Optional[dict[str, str]] = None):
        self.name, self.arn, self._changed = name, arn, changed
        self.launch_hook, self.termination_hook = launch_hook, termination_hook
        self.tags = dict(tags or {})
        self.states: dict[str, str] = {}  # instance id: LifecycleState
        self.actions: list[Action] = []

    def launch(self, instance: Instance, into: str = "InService", late: bool = False) -> Action:
        """Also takes an instance out of the warm pool. `into` may be Warmed:Running or Warmed:Stopped."""
        instance.tags.update({**self.tags, "aws:autoscaling:groupName": self.name})
        instance.state = "running"
        return self._move(Action(instance, self.launch_hook, True, into), late)

    def terminate(self, instance: Instance, into: str = "Terminated", late: bool = False) -> Action:
        """With `into` a Warmed: state, it returns to the warm pool. EC2 shows it shutting-down once the
        hook is answered; ending its processes, and setting it terminated, is left to the test."""
        return self._move(Action(instance, self.termination_hook, False, into), late)

    def begin(self, action: Action) -> None:
        with self._changed:
            action.active = True
            self.states[action.instance.id] = self._passing_state(action) + ":Wait"
            if not action.hook:
                self.finish(action, "CONTINUE")

    def finish(self, action: Action, result: str) -> None:
        """A test calls this to let the hook time out."""
        with self._changed:
            instance = action.instance
            action.active, action.result = False, result
            if action.launching and result == "ABANDON":
                self.terminate(instance)
            elif action.destination == "Terminated":
                self.states[instance.id], instance.state = "Terminating:Proceed", "shutting-down"
            else:
                self.states[instance.id] = action.destination
                if action.destination in ("Warmed:Stopped", "Warmed:Hibernated"):
                    instance.state = "stopped"
            self._changed.notify_all()

    @staticmethod
    def _passing_state(action: Action) -> str:
        if action.destination.startswith("Warmed:"):
            return "Warmed:Pending"
        return "Pending" if action.launching else "Terminating"

    def _move(self, action: Action, late: bool) -> Action:
        with self._changed:
            for earlier in self.actions:
                earlier.active &= earlier.instance is not action.instance
            self.actions.append(action)
            action.instance.target_state = action.destination
            self.states.setdefault(action.instance.id, self._passing_state(action))
            if not late:
                self.begin(action)
        return action


def _invalid(message: str) -> ApiError:
    return ApiError(400, "ValidationError", message)


class AutoScaling:
    def __init__(self, region: str, changed: threading.Condition, record: Callable[[Signal], None]):
        self._region, self._changed, self._record = region, changed, record
        self.groups: dict[str, ScalingGroup] = {}
        self.page_size = 50

    def create_group(self, name: str, **options) -> ScalingGroup:
        """Takes launch_hook, termination_hook and tags."""
        arn = (f"arn:aws:autoscaling:{self._region}:{ACCOUNT}:autoScalingGroup:{uuid.uuid4()}"
               f":autoScalingGroupName/{name}")
        self.groups[name] = ScalingGroup(name, arn, self._changed, **options)
        return self.groups[name]

    def handle(self, request: Request) -> Response:
        action = request.form.get("Action", "")
        serve = {"DescribeAutoScalingInstances": self._describe, "CompleteLifecycleAction": self._complete,
                 "RecordLifecycleActionHeartbeat": self._heartbeat}.get(action)
        if serve is None or request.form.get("Version") != "2011-01-01":
            raise ApiError(400, "InvalidAction", f"Could not find operation {action}")
        return xml_response(f'<{action}Response xmlns="http://autoscaling.amazonaws.com/doc/2011-01-01/">'
                            f"<{action}Result>{serve(request.form)}</{action}Result></{action}Response>")

    def _describe(self, form: dict[str, str]) -> str:
        only_parameters(form, r"InstanceIds\.member\.\d+|MaxRecords|NextToken")
        named = numbered(form, "InstanceIds.member")
        if len(named) > 50:
            raise _invalid("The number of instance ids that may be passed in is limited to 50")
        members = [f"<member><InstanceId>{id}</InstanceId><LifecycleState>{state}</LifecycleState>"
                   f"<AutoScalingGroupName>{escape(group.name)}</AutoScalingGroupName></member>"
                   for group in self.groups.values() for id, state in group.states.items()
                   if id in named or not named]
        members, token = page(members, form.get("NextToken"), self.page_size)
        more = f"<NextToken>{token}</NextToken>" if token else ""
        return f"<AutoScalingInstances>{''.join(members)}</AutoScalingInstances>{more}"

    def _find(self, form: dict[str, str]) -> tuple[ScalingGroup, Action]:
        name, instance = form.get("AutoScalingGroupName", ""), form.get("InstanceId")
        group = self.groups.get(name)
        if group is None:
            raise _invalid(f"AutoScalingGroup name not found - AutoScalingGroup {name} not found")
        for action in group.actions:
            if action.active and (action.instance.id, action.hook) == (instance, form.get("LifecycleHookName")):
                return group, action
        raise _invalid(f"No active Lifecycle Action found with instance ID {instance}")

    def _heartbeat(self, form: dict[str, str]) -> str:
        only_parameters(form, "AutoScalingGroupName|LifecycleHookName|InstanceId")
        self._find(form)[1].heartbeats += 1
        return ""

    def _complete(self, form: dict[str, str]) -> str:
        only_parameters(form, "AutoScalingGroupName|LifecycleHookName|InstanceId|LifecycleActionResult")
        result = form.get("LifecycleActionResult", "")
        if result not in ("CONTINUE", "ABANDON"):
            raise _invalid("LifecycleActionResult must be CONTINUE or ABANDON")
        group, action = self._find(form)
        if action.launching and action.destination == "InService":
            status = "success" if result == "CONTINUE" else "failure"
            self._record(Signal("lifecycle-hook", action.instance.id, status, target=action.hook or ""))
        group.finish(action, result)
        return ""
