"""Autopilot's stabilisation time is lifted for the first servers, and put back."""

import pytest

AUTOPILOT = "/v1/operator/autopilot/configuration"

pytestmark = pytest.mark.parametrize("engine", ["nomad"])


def with_stabilisation(group, time):
    group.configure(**group.engine.with_own(f'autopilot {{\n  server_stabilization_time = "{time}"\n}}\n'))


def settings(node):
    return node.group.engine.call(node, AUTOPILOT)


@pytest.mark.long
@pytest.mark.parametrize("time, lifted", [("10s", True), ("9s", False)])
def test_only_nomads_default_is_lifted_and_it_comes_back(group, time, lifted):
    with_stabilisation(group, time)
    node, *_ = group.form(3)
    node.wait(lambda: settings(node)["ServerStabilizationTime"] == time, "had its stabilisation time")
    assert (settings(node)["ModifyIndex"] > settings(node)["CreateIndex"]) == lifted


def test_a_leader_puts_back_what_another_has_lifted(group):
    node, = group.form(1)
    group.engine.call(node, AUTOPILOT, "PUT", {**settings(node), "ServerStabilizationTime": "1.001ms"})
    node.kill()
    node.start().wait_ready()
    node.wait(lambda: settings(node)["ServerStabilizationTime"] == "10s", "put the stabilisation time back")
    assert settings(node)["CleanupDeadServers"] is False
