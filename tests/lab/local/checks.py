"""What must hold of a group of local nodes, checked against the engine's own word."""


def assert_one_cluster(group, nodes):
    """These nodes are the whole cluster: one voter and one roster entry each, and one log that all share."""
    expected = {node.member_id(): node for node in nodes}
    assert len(expected) == len(nodes), group.logs()

    def roster_entries():
        return sorted((each["member_id"] or "", each["node"], each["state"]) for each in group.roster()["voters"])

    wanted = sorted((member_id, node.name, "member") for member_id, node in expected.items())
    nodes[0].wait(lambda: roster_entries() == wanted, f"saw the roster list exactly {wanted}")

    generation = group.roster()["generation"]
    nodes[0].write("shared", generation)
    for node in nodes:
        assert node.read("shared") == generation
        members = group.engine.settled_members(node)
        assert members.keys() == expected.keys(), group.logs()
        assert all(group.engine.is_voter(members[key], each) for key, each in expected.items()), members
        assert node.cluster_id() == group.roster()["cluster_id"]


def assert_signalled_once(group, nodes, verdict="success"):
    assert {node.name: group.verdicts(node) for node in nodes} == {node.name: [verdict] for node in nodes}


def wait_verdict(group, node):
    """The node's first signal."""
    node.wait(lambda: group.verdicts(node), "signalled")
    return next(each for each in group.cloud.signals if each.node == node.name)
