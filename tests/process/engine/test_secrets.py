"""The leader writes back the secrets that joiners need, and leaves right ones alone."""

import json

import pytest

from lab.local.checks import assert_one_cluster


@pytest.mark.parametrize("engine", ["etcd", "swarm"])
def test_older_secrets_are_replaced_and_right_ones_are_not_written_again(group):
    group.configure(Cluster={"WatchEvery": "1s"})
    first, = group.form(1)
    stored, = group.store.glob("secrets/*/*.json")
    right = json.loads(stored.read_text())
    first.stop()
    stored.write_text(json.dumps({key: value if key == "format" else "older" for key, value in right.items()}))

    first.start().wait(lambda: json.loads(stored.read_text()) == right, "wrote the secrets back")
    written = stored.stat().st_mtime_ns
    first.stop()
    assert_one_cluster(group, [first.start().wait_ready(), *group.form(1)])
    assert stored.stat().st_mtime_ns == written
