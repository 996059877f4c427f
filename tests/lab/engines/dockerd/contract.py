"""What muster relies on in dockerd. The clauses run in order, against the stand-in and against real daemons.

Each takes two daemons, which have `address`, `call(method, path, body)`, `read(path)` and `exists(path)`
within the swarm's state, `stop()` and `start()`.
"""

import subprocess

from lab.wait import until

CLAUSES = []
LOG = "raft/wal-v3-encrypted"


def clause(function):
    CLAUSES.append(function)
    return function


def ok(daemon, method, path, body=None):
    status, result = daemon.call(method, path, body)
    assert status == 200, result
    return result


def refusal(daemon, method, path, body=None):
    status, result = daemon.call(method, path, body)
    assert status >= 400, result
    return result["message"]


def local(daemon):
    return ok(daemon, "GET", "/info")["Swarm"]


def wait_state(daemon, state):
    return until(lambda: (now := local(daemon))["LocalNodeState"] == state and now, f"the state {state}")


def get(daemon, path):
    return until(lambda: (answer := daemon.call("GET", path))[0] == 200 and answer, path)[1]


def addresses(daemon):
    return {"ListenAddr": "0.0.0.0:2377", "AdvertiseAddr": f"{daemon.address}:2377"}


def join_request(daemon, through, token):
    return {**addresses(daemon), "RemoteAddrs": [f"{through.address}:2377"], "JoinToken": token,
            "Availability": "pause"}


def failed_join(daemon, through, token):
    """The cause, which on a slow machine comes only after the call has timed out."""
    message = refusal(daemon, "POST", "/swarm/join", join_request(daemon, through, token))
    if "Timeout was reached" in message:
        message = wait_state(daemon, "error")["Error"]
        ok(daemon, "POST", "/swarm/leave?force=1")
    assert local(daemon)["LocalNodeState"] == "inactive"
    return message


def subject(daemon):
    printed = subprocess.check_output(["openssl", "x509", "-noout", "-subject", "-nameopt", "compat"],
                                      input=daemon.read("certificates/swarm-node.crt"), text=True)
    return dict(part.split("=") for part in printed.strip().split("/")[1:])


def worker_token(manager):
    return get(manager, "/swarm")["JoinTokens"]["Worker"]


def listed(manager, daemon):
    return get(manager, f"/nodes/{subject(daemon)['CN']}")


def set_role(manager, daemon, role):
    """Returns the refusal, if any."""
    def attempt():
        node = listed(manager, daemon)
        _, result = manager.call("POST", f"/nodes/{node['ID']}/update?version={node['Version']['Index']}",
                                 {**node["Spec"], "Role": role})
        message = result["message"] if result else ""
        return "out of sequence" not in message and [message]
    return until(attempt, "an update that is in sequence")[0]


@clause
def a_new_daemon_is_inactive(a, b):
    assert (local(a)["LocalNodeState"], local(a)["NodeID"]) == ("inactive", "")
    assert "not a swarm manager" in refusal(a, "GET", "/nodes")
    assert "client version 1.999 is too new" in refusal(a, "GET", "/v1.999/info")


@clause
def init_saves_a_certificate_that_names_the_swarm_and_the_node(a, b):
    node = ok(a, "POST", "/swarm/init", {**addresses(a), "DefaultAddrPool": ["10.128.0.0/16"],
                                         "SubnetSize": 26, "AutoLockManagers": True,
                                         "Spec": {"EncryptionConfig": {"AutoLockManagers": True}}})
    swarm = get(a, "/swarm")
    assert subject(a) == {"O": swarm["ID"], "OU": "swarm-manager", "CN": node}
    assert (swarm["DefaultAddrPool"], swarm["SubnetSize"]) == (["10.128.0.0/16"], 26)
    assert local(a)["ControlAvailable"] and a.exists(LOG)
    assert f'"{a.address}:2377"' in a.read("docker-state.json")
    assert "already part of a swarm" in refusal(a, "POST", "/swarm/init", addresses(a))


@clause
def each_fault_of_a_join_has_its_own_words(a, b):
    token = worker_token(a)
    assert "A valid join token is necessary" in failed_join(b, a, token[:-25] + "a" * 25)
    assert "does not match fingerprint" in failed_join(b, a, f"SWMTKN-1-{'1' * 50}-{'a' * 25}")
    assert "invalid join token" in failed_join(b, a, "junk")
    assert "connection error" in failed_join(b, b, token)


@clause
def a_worker_is_listed_and_cannot_list(a, b):
    b.call("POST", "/swarm/join", join_request(b, a, worker_token(a)))
    assert not wait_state(b, "active")["ControlAvailable"]
    assert subject(b) == {"O": subject(a)["O"], "OU": "swarm-worker", "CN": local(b)["NodeID"]}
    assert not b.exists(LOG) and "kek-version" in b.read("certificates/swarm-node.key")
    assert "not a swarm manager" in refusal(b, "GET", "/nodes")

    node = until(lambda: (node := listed(a, b))["Status"]["State"] == "ready" and node, "a ready node")
    assert (node["Spec"]["Role"], node["Spec"]["Availability"]) == ("worker", "pause")
    assert node["Description"]["Hostname"] and node["Status"]["Addr"] == b.address
    assert "ManagerStatus" not in node


@clause
def unsafe_changes_are_refused(a, b):
    node = listed(a, b)
    assert "out of sequence" in refusal(a, "POST", f"/nodes/{node['ID']}/update?version=1", node["Spec"])
    assert "is not down" in refusal(a, "DELETE", f"/nodes/{node['ID']}")
    assert "last manager" in set_role(a, a, "worker")
    assert a.call("DELETE", "/nodes/nosuchnode")[0] == 404


@clause
def a_promoted_node_gets_a_log_and_cannot_be_deleted(a, b):
    assert set_role(a, b, "manager") == ""
    as_manager = {"Reachability": "reachable", "Addr": f"{b.address}:2377"}
    until(lambda: listed(a, b).get("ManagerStatus") == as_manager, "the promotion")
    until(lambda: local(b)["ControlAvailable"], "the new manager")
    assert b.exists(LOG) and subject(b)["OU"] == "swarm-manager"
    assert "must be demoted" in refusal(a, "DELETE", f"/nodes/{subject(b)['CN']}?force=1")


@clause
def a_restarted_manager_is_locked_and_leaves_the_other_without_a_leader(a, b):
    key = get(a, "/swarm/unlockkey")
    b.stop()
    until(lambda: "does not have a leader" in str(a.call("GET", "/nodes")[1]), "the loss of the leader")
    b.start()
    assert wait_state(b, "locked")["NodeID"] == ""
    assert "invalid key" in refusal(b, "POST", "/swarm/unlock", {"UnlockKey": "SWMKEY-1-" + "A" * 43})

    ok(b, "POST", "/swarm/unlock", key)
    assert wait_state(b, "active")["NodeID"] == subject(b)["CN"]


@clause
def a_demoted_node_erases_its_log(a, b):
    until(lambda: set_role(a, b, "worker") == "", "the demotion to be accepted")
    until(lambda: "ManagerStatus" not in listed(a, b) and not b.exists(LOG), "the demotion")
    until(lambda: subject(b)["OU"] == "swarm-worker", "a worker's certificate")


@clause
def leaving_erases_the_state_and_keeps_the_entry(a, b):
    node = subject(b)["CN"]
    ok(b, "POST", "/swarm/leave?force=1")
    assert local(b)["LocalNodeState"] == "inactive" and not b.exists("certificates")

    until(lambda: get(a, f"/nodes/{node}")["Status"]["State"] == "down", "the node to be down")
    ok(a, "DELETE", f"/nodes/{node}")
    assert len(get(a, "/nodes")) == 1
