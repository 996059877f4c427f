"""Require= under real systemd. The tests share one guest, which signals with keys from a credential."""

import json

import pytest

from lab.clouds.aws.guests import Aws
from lab.vm.network import SERVICE_URL
from lab.wait import PATIENCE, until

CONFIG = f"""\
[Node]
Id={{node}}
Require={{node}}.service
Timeout=10h

[Signal]
Type=cloudformation
Stack=prod
Resource=Group

[Signal chat]
Type=webhook
URL={SERVICE_URL}/webhook/chat
"""


@pytest.fixture(scope="module")
def aws(make_module_lab):
    return Aws(make_module_lab())


@pytest.fixture(scope="module")
def guest(aws):
    user = aws.cloud.add_user()
    keys = f"[default]\naws_access_key_id={user.access_key}\naws_secret_access_key={user.secret_key}\n"
    guest = aws.lab.guest(services={80: aws.cloud.port}, credentials={"muster.aws-credentials": keys})
    guest.start().wait_booted()
    guest.wait_active("muster-ready.target")
    return guest


def begin(guest, node):
    """Under a new id, the guest is a node that has not given its verdict."""
    guest.put("/etc/muster/muster.conf", CONFIG.format(node=node))
    guest.run("muster", "up")


def install_and_start(guest, unit, program):
    text = f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart={program}\n"
    guest.put(f"/etc/systemd/system/{unit}", text)
    guest.run("systemctl", "start", "--no-block", unit)


def wait_for_signal_step(guest, text):
    def says_it():
        steps = json.loads(guest.out("muster", "status", "--json", check=False))["steps"]
        return any(step["step"] == "signal" and text in step["detail"] for step in steps)

    until(says_it, f"the signal step to say {text!r}")


def wait_for_verdict(aws, node):
    """The webhook's, which has the reason, once CloudFormation has had the same."""
    def both():
        signals = [signal for signal in aws.cloud.signals if signal.node == node]
        return signals if len(signals) >= 2 else None

    first, second = sorted(aws.cloud.wait_for(both, PATIENCE), key=lambda signal: signal.kind)
    assert first.status == second.status
    return second


def test_success_waits_for_a_required_unit(aws, guest):
    begin(guest, "good")
    wait_for_signal_step(guest, "waiting for good.service: the unit is not-found")
    assert "good" not in aws.stack.verdicts
    install_and_start(guest, "good.service", "/bin/true")
    assert wait_for_verdict(aws, "good").status == "success"


def test_a_required_unit_that_fails_is_signalled_before_the_deadline(aws, guest):
    begin(guest, "bad")
    install_and_start(guest, "bad.service", "/bin/false")
    verdict = wait_for_verdict(aws, "bad")
    assert verdict.status == "failure" and verdict.reason.startswith("bad.service: the unit failed")
    until(lambda: guest.unit("muster-signal.service") == "failed", "the signal unit to fail")
    assert guest.run("muster", "status", check=False).status == 1
