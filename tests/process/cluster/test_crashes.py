"""A fault after each change that founding and joining make, in turn."""

import itertools
import shutil

import pytest

from lab.local.checks import assert_one_cluster
from lab.clouds.aws import Cloud
from lab.drivers import AGENT
from lab.local import Group
from lab.marks import each_engine
from lab.local.strikes import Strike

# Each of these must be among the changes that were struck, or the test has stopped covering it.
LANDMARKS = {
    "founder": ["/probe/", "/roster.json", "/webhook/"],
    "joiner": ["/roster.json", "/webhook/"],
}
FILES = ["/stamp.json", "/verdict.json"]


def run_with_fault(group, role, kind, position):
    """Returns the change that was struck, or None if the node made fewer."""
    other = group.add()
    victim = group.add()
    strike = Strike(victim.directory / "changes", position, kind)

    if role == "joiner":
        other.start().wait_ready()
    victim.start(strike.environment)
    victim.wait(lambda: strike.struck() or victim.status()["state"] == "ready", "got that far")
    strike.call_off()  # what a ready node changes is no part of founding or joining
    struck = strike.struck()

    if role == "founder":
        other.start()
    if kind == "power" and struck:
        victim.process.wait()
        # A claim is left to be taken over, so that the founder returns to a cluster that is not its own.
        if role == "founder" and (group.roster() or {}).get("state") != "formed":
            other.wait_ready()
        victim.start()

    assert_one_cluster(group, [other.wait_ready(), victim.wait_ready()])
    for node in group.nodes:
        # A signal whose fate is unknown is sent again, unchanged.
        repeats = [1, 2] if node is victim and struck and "/webhook/" in struck else [1]
        assert group.verdicts(node) in [["success"] * count for count in repeats]
    return struck


@each_engine
@pytest.mark.long_on("nomad")
@pytest.mark.parametrize("kind", ["kill", "power", "lose"])
@pytest.mark.parametrize("role", ["founder", "joiner"])
def test_one_cluster_one_entry_and_one_verdict_whatever_is_struck(tmp_path, engine, role, kind):
    struck = []
    for position in itertools.count(1):
        directory = tmp_path / str(position)
        with Cloud() as cloud, Group(directory, cloud, AGENT, engine=engine) as group:
            group.use_s3()
            group.configure(Cluster={"Size": 2, "TakeoverAfter": "2s"}, **group.engine.brisk)
            change = run_with_fault(group, role, kind, position)
        shutil.rmtree(directory)
        if not change:
            break
        struck.append(change)

    requests = group.engine.join_requests if role == "joiner" else [group.engine.secrets_prefix]
    files = [] if kind == "lose" else [*FILES, *group.engine.start_files]
    for landmark in LANDMARKS[role] + requests + files:
        assert any(landmark in change for change in struck), (landmark, struck)
