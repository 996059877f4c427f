"""Founding and joining, with real etcd."""

import os
import signal
import socket
import ssl
import stat
import subprocess
import threading

import pytest

from lab.checks import assert_one_cluster, assert_signalled_once, wait_verdict
from lab.cloud import faults
from lab.drivers import AGENT
from lab.local import Group

BINARIES = os.environ.get("ETCD_BINARIES", "").split(":")
ROSTER_PUT = {"service": "s3", "method": "PUT", "path": r"/roster\.json$"}


@pytest.mark.parametrize("attempt", range(20))
def test_seven_nodes_that_start_at_the_same_instant_form_one_cluster(group, attempt):
    if attempt % 2:
        # Every first claim is held until all seven have read "no roster".
        group.use_s3()
        claims = threading.Barrier(7)
        group.cloud.inject(faults.before(lambda _: claims.wait(120)), times=7, **ROSTER_PUT)
    group.configure(Cluster={"Size": 7})

    nodes = [group.add().start() for _ in range(7)]
    group.cloud.wait_for_signals(7, timeout=600)

    assert_signalled_once(group, nodes)
    assert_one_cluster(group, nodes)


@pytest.mark.parametrize("tls", ["auto", "off"])
@pytest.mark.parametrize("etcd", BINARIES, ids=lambda path: os.path.basename(os.path.dirname(path)))
def test_each_version_of_etcd_forms_and_restarts(tmp_path, cloud, etcd, tls):
    with Group(tmp_path, cloud, AGENT, etcd, {"Etcd": {"TLS": tls}}) as group:
        nodes = group.form(3)
        assert_one_cluster(group, nodes)
        scheme = "https" if tls == "auto" else "http"
        assert all(each["peerURLs"][0].startswith(f"{scheme}://") for each in nodes[0].etcd_members().values())

        assert nodes[0].muster("leave", "--yes").returncode == 0
        nodes[1].kill()
        nodes[1].start().wait_ready()
        assert_one_cluster(group, nodes[1:])


def test_nodes_that_are_created_one_after_another_do_not_wait_for_each_other(group):
    for count in (1, 2, 3):
        node = group.add().start()
        assert wait_verdict(group, node).status == "success"
        members = node.etcd_members()
        assert len(members) == count and not members[node.member_id()].get("isLearner")


def test_ready_when_full_waits_for_every_voter(group):
    group.configure(Cluster={"Size": 2, "ReadyWhen": "full"})
    first = group.add().start()
    first.wait_log("waiting for 2 voters (ReadyWhen=full); there are 1")
    assert group.verdicts(first) == []

    second = group.add().start().wait_ready()
    assert_signalled_once(group, [first.wait_ready(), second])


def test_three_newcomers_take_turns_beside_three_members(group):
    group.configure(Etcd={"Option": "strict-reconfig-check=false"})
    nodes = group.form(3)
    stop, failures = threading.Event(), []

    def write():
        while not stop.wait(0.2):
            if "OK" not in nodes[0].etcdctl("put", "key", "value", check=False):
                failures.append("a write failed")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        nodes += group.form(3)
    finally:
        stop.set()
        writer.join()
    assert failures == []
    assert_one_cluster(group, nodes)


def test_a_lone_node_needs_no_store(group):
    group.configure(Cluster={"Size": None, "Store": None})
    node = group.add().start().wait_ready()
    node.etcdctl("put", "kept", "yes")
    assert node.stop() == 0

    assert node.start().wait_ready().etcdctl("get", "kept", "--print-value-only") == "yes\n"
    assert_signalled_once(group, [node])


def test_nodes_on_one_address_differ_by_their_ports(group):
    nodes = [group.add(address=group.address(1), Etcd={"ClientPort": port, "PeerPort": port + 1}).start()
             for port in (12379, 22379)]
    assert_one_cluster(group, [node.wait_ready() for node in nodes])


@pytest.mark.parametrize("port", [2379, 2380])
def test_tls_turns_away_a_client_without_a_certificate(group, port):
    node, = group.form(1)
    request = ["curl", "-sS", "--http1.1", "--noproxy", "*", "--cacert", node.data / "muster/ca.crt",
               f"https://{node.address}:{port}/version"]
    identity = ["--cert", node.data / "muster/member.crt", "--key", node.data / "muster/member.key"]

    assert "etcdserver" in subprocess.run(request + identity, capture_output=True, text=True).stdout
    assert "etcdserver" not in subprocess.run(request, capture_output=True, text=True).stdout


def test_keys_reach_no_log_argv_or_readable_file(group):
    node, = group.form(1)
    holders = [path for path in group.directory.rglob("*")
               if path.is_file() and path.stat().st_size < 100_000 and b"PRIVATE KEY" in path.read_bytes()]

    assert {path.name for path in holders} == {"secrets.json", "member.key", f"{group.roster()['generation']}.json"}
    assert all(stat.S_IMODE(path.stat().st_mode) == 0o600 for path in holders)
    with open(f"/proc/{node.etcd_pid()}/cmdline") as argv:
        assert "KEY" not in argv.read()


def test_a_joiner_with_the_other_tls_setting_fails_at_once(group):
    group.form(1)
    joiner = group.add(Etcd={"TLS": "off"}).start()
    assert "founded with TLS=auto, but this node has TLS=off" in wait_verdict(group, joiner).reason
    assert len(group.roster()["voters"]) == 1


def test_a_missing_etcd_fails_before_any_claim(group):
    node = group.add(Etcd={"Binary": "/nowhere/etcd"}).start()
    assert "cannot find the program /nowhere/etcd" in wait_verdict(group, node).reason
    assert group.roster() is None


def test_an_etcd_that_will_not_start_is_quoted(group):
    node = group.add(Node={"Timeout": "15s"}, Etcd={"Option": "no-such-flag=1"}).start()
    verdict = wait_verdict(group, node)
    assert verdict.status == "failure" and "flag provided but not defined: -no-such-flag" in verdict.reason


def test_a_store_directory_that_is_missing_is_not_an_empty_store(group):
    group.store.rmdir()
    node = group.add().start()
    node.wait_log("waiting for the roster")
    assert not group.store.exists() and node.etcd_pid() is None

    group.store.mkdir()
    node.wait_ready()


def test_a_store_that_ignores_conditions_gets_no_claim(group):
    group.use_s3()
    group.cloud.inject(faults.ignore_conditions(), service="s3", times=None)
    assert wait_verdict(group, group.add().start()).status == "failure"
    assert group.roster() is None


def test_the_store_of_another_cluster_is_refused(group):
    group.form(1)
    other = group.add(Cluster={"Name": "staging"}).start()
    assert "holds etcd cluster prod, not etcd cluster staging" in wait_verdict(group, other).reason


def test_found_never_waits_for_someone_else(group):
    follower = group.add(Cluster={"Found": "never"}).start()
    follower.wait_log("Found=never is set")
    founder = group.add().start().wait_ready()
    assert_one_cluster(group, [founder, follower.wait_ready()])


def test_a_commit_that_lands_late_still_wins(group):
    group.use_s3()
    late = faults.ApplyLate()
    group.cloud.inject(late, when=lambda request: b'"formed"' in request.body, **ROSTER_PUT)
    group.cloud.inject(faults.drop(), when=lambda request: b'"formed"' in request.body, times=None,
                       **ROSTER_PUT)
    founder = group.add().start()
    founder.wait_log("recording the new cluster in the roster: ")
    founded = founder.cluster_id()

    late.release()
    assert founder.wait_ready().cluster_id() == founded == group.roster()["cluster_id"]
    assert founder.set_aside() == []


def test_a_founder_that_was_overtaken_sets_its_data_aside_and_joins(group):
    group.use_s3()
    group.configure(Cluster={"TakeoverAfter": "1s"})
    slow = group.add()
    paused = group.cloud.inject(faults.before(lambda _: slow.send(signal.SIGSTOP), deliver=False),
                                when=lambda request: b'"formed"' in request.body, **ROSTER_PUT)
    slow.start().wait(lambda: paused.hits, "tried to commit")
    winner = group.add().start().wait_ready()

    slow.send(signal.SIGCONT)
    assert_one_cluster(group, [winner, slow.wait_ready()])
    assert len(list(slow.set_aside()[0].glob("member/wal/*.wal"))) == 1
    assert_signalled_once(group, [winner, slow])


class TestPeersThatMayHaveACluster:
    """A node that sees no roster founds only if every listed peer is proven to have no cluster."""

    @staticmethod
    def failure_beside(group, peer):
        node = group.add(Node={"Timeout": "10s"}, Cluster={"Peers": peer}).start()
        verdict = wait_verdict(group, node)
        assert verdict.status == "failure" and group.roster() is None and not (node.data / "member").exists()
        return verdict.reason

    def test_a_refused_connection_is_proof(self, group):
        group.add(Cluster={"Peers": f"{group.address(1)} {group.address(2)}"}).start().wait_ready()
        assert group.roster()["state"] == "formed"

    def test_silence_is_not(self, group):
        with socket.create_server((group.address(9), 2380)):
            assert "did not answer in time" in self.failure_beside(group, group.address(9))

    def test_an_expired_certificate_is_not(self, group, tmp_path):
        key, request, certificate = (tmp_path / name for name in ("key", "request", "certificate"))
        for command in (["req", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=peer", "-keyout", key, "-out", request],
                        ["x509", "-req", "-in", request, "-signkey", key, "-days", "-1", "-out", certificate]):
            subprocess.run(["openssl", *command], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)

        with context.wrap_socket(socket.create_server((group.address(9), 2380)), server_side=True) as server:
            def serve():
                while server.fileno() >= 0:
                    try:
                        server.accept()[0].close()
                    except OSError:
                        continue

            threading.Thread(target=serve, daemon=True).start()
            assert "TLS with https://" in self.failure_beside(group, group.address(9))

    def test_a_running_cluster_is_named(self, group):
        group.configure(Etcd={"TLS": "off"})
        member = group.add(Cluster={"Size": None, "Store": None}).start().wait_ready()
        assert f"member of etcd cluster {member.cluster_id()}" in self.failure_beside(group, member.address)


class TestALearnerInTheWay:
    @staticmethod
    def abandon_a_join(group):
        """The node dies as a learner, just before it would ask for its promotion."""
        learner = group.add()

        def is_started(request):
            return request.body.count(b'"member_id": "') == 2

        rule = group.cloud.inject(faults.after(lambda _: learner.send(signal.SIGKILL)), when=is_started,
                                  **ROSTER_PUT)
        learner.start().wait(lambda: rule.hits and learner.process.poll() is not None, "died")
        return learner

    def test_it_is_named_at_the_deadline(self, group):
        group.use_s3()
        founder, = group.form(1)
        learner = self.abandon_a_join(group)

        blocked = group.add(Node={"Timeout": "10s"}).start()
        reason = wait_verdict(group, blocked).reason
        learner_id, = (key for key, member in founder.etcd_members().items() if member.get("isLearner"))
        assert f"learner {learner_id} at {learner.address}" in reason

    def test_it_is_reaped_after_the_grace_period_and_may_join_again(self, group):
        group.use_s3()
        group.configure(Cluster={"ReapAfter": "5s"})
        founder, = group.form(1)
        learner = self.abandon_a_join(group)

        follower = group.add().start().wait_ready()
        assert_one_cluster(group, [founder, follower])
        assert_one_cluster(group, [founder, follower, learner.start().wait_ready()])
        assert len(learner.set_aside()) == 1

    def test_one_that_muster_did_not_add_is_never_removed(self, group):
        group.configure(Cluster={"ReapAfter": "1s"})
        founder, = group.form(1)
        founder.etcdctl("member", "add", "by-hand", "--learner", f"--peer-urls=https://{group.address(9)}:2380")

        blocked = group.add(Node={"Timeout": "10s"}).start()
        assert f"at {group.address(9)}" in wait_verdict(group, blocked).reason
        assert len(founder.etcd_members()) == 2
