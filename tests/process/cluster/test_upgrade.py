"""A cluster that the last release made runs on, and is rolled to this version member by member."""

from lab.drivers import AGENT
from lab.local.checks import assert_one_cluster, assert_signalled_once
from lab.marks import each_engine


@each_engine
def test_a_cluster_of_the_last_release_is_rolled_in_place_and_by_new_nodes(group, last_release):
    group.muster = last_release
    first, second = group.form(2)
    first.write("kept", "yes")
    members = [first.member_id(), second.member_id()]

    group.muster = str(AGENT)
    first.stop()
    first.start().wait_ready()
    first.wait((group.store / "formed.json").exists, "marked the store")
    third, = group.form(1)

    # Scaling out with the old image still works.
    group.muster = last_release
    fourth, = group.form(1)
    assert_one_cluster(group, [first, second, third, fourth])

    group.muster = str(AGENT)
    second.stop()
    second.start().wait_ready()
    assert fourth.muster("leave", "--yes").returncode == 0
    assert_one_cluster(group, [first, second, third])
    assert [first.member_id(), second.member_id()] == members and third.read("kept") == "yes"
    assert first.set_aside() == second.set_aside() == []
    assert_signalled_once(group, [first, second, third])
