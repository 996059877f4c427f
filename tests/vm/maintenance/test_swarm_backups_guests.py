"""Snapshots and restores of a swarm, with real dockerd. The tests of a class follow on from each other."""

import contextlib
import itertools
import json
import threading

import pytest

from lab.clouds.aws import faults
from lab.clouds.aws.guests import BUCKET, Aws
from lab.vm import each
from lab.vm.swarm_guests import (IMAGE, USER_DATA, as_worker, call, get, import_busybox, muster_log, says, wait_member,
                                 wait_nodes)
from lab.wait import until

pytestmark = [pytest.mark.long, pytest.mark.crowd]

SETTINGS = USER_DATA + ("[Cluster]\nReapAfter=2min\nTakeoverAfter=10min\n[Node]\nTimeout=1h\n[Swarm]\n"
                        "AutoLock=yes\nAddressPool=10.128.0.0/16\nPruneAfter=20s\n"
                        f"SnapshotStore=s3://{BUCKET}/vault\n")
RESTORING = SETTINGS + "RestoreFrom=latest\n"
STATE = "/srv/data/docker/swarm"
SERVICE = {"Name": "web", "Mode": {"Replicated": {"Replicas": 0}},
           "TaskTemplate": {"ContainerSpec": {"Image": "busybox"}}}


@pytest.fixture(scope="class")
def aws(make_class_lab, with_docker):
    aws = Aws(make_class_lab(**with_docker(IMAGE), slowdown=3))
    aws.managers, aws.configs = [], set()
    return aws


def machine(aws, user_data):
    return aws.guest(user_data, disks=[aws.lab.disk("data")]).start()


def destroy(guest):
    guest.power_cut()
    guest.instance.state = "terminated"


def create(manager, kind, spec):
    until(lambda: call(manager, "POST", f"/{kind}/create", spec)[0] in (201, 409), f"the {kind} {spec['Name']}")


def names(manager, kind):
    return {each["Spec"]["Name"] for each in get(manager, f"/{kind}")}


def settings_of(manager):
    swarm = get(manager, "/swarm")
    return {name: swarm[name] for name in ("ID", "TLSInfo", "Spec", "JoinTokens", "DefaultAddrPool")}


def fill(aws, manager):
    create(manager, "services", SERVICE)
    create(manager, "secrets", {"Name": "key", "Data": "eA=="})
    aws.original = settings_of(manager)


def assert_restored(aws, manager):
    assert (names(manager, "services"), names(manager, "secrets")) == ({"web"}, {"key"})
    assert names(manager, "configs") >= aws.configs
    assert settings_of(manager) == aws.original
    assert "ENCRYPTED" in manager.read(f"{STATE}/certificates/swarm-node.key")


@contextlib.contextmanager
def writing_to(manager):
    """Gives the names of the configs that dockerd has confirmed."""
    stop, written = threading.Event(), []

    def write():
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            if call(manager, "POST", "/configs/create", {"Name": f"c{number}", "Data": "eHh4" * 5000})[0] == 201:
                written.append(f"c{number}")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield written
    finally:
        stop.set()
        writer.join()


def restore(guest, *source):
    return guest.run("muster", "restore", *source, "--yes", check=False)


def ready_in(guest):
    said = says(guest)
    return said["facts"]["cluster_id"] if said["state"] == "done" else ""


def roster(aws):
    return json.loads(aws.bucket.objects["prod/roster.json"])


def snapshots(aws):
    return sorted(key for key in aws.bucket.objects if key.startswith("vault/snapshots/") and key.endswith(".db"))


class TestEverythingIsLost:
    def test_a_swarm_is_saved_unasked_and_under_writes_while_dockerd_runs_on(self, aws):
        aws.managers = [machine(aws, SETTINGS), machine(aws, SETTINGS)]
        each(aws.managers, wait_member)
        manager = aws.managers[0]
        pids = each(aws.managers, lambda guest: guest.unit("docker.service", "MainPID"))
        until(lambda: snapshots(aws), "the first snapshot")
        fill(aws, manager)

        with writing_to(manager) as written:
            for _ in range(2):
                count = len(written)
                until(lambda count=count: len(written) > count, "a write")
                aws.configs = set(written)
                manager.insist("muster", "snapshot")
        assert "1 services, 1 secrets and 2 nodes" in manager.out("muster", "snapshot", "--verify")
        assert each(aws.managers, lambda guest: guest.unit("docker.service", "MainPID")) == pids

    def test_the_snapshot_store_alone_brings_it_back_through_a_power_cut_at_each_stage(self, aws):
        each(aws.managers, destroy)
        for key in [key for key in aws.bucket.objects if key.startswith("prod/")]:
            del aws.bucket.objects[key]

        # The token is stored just before the commit, so every cut falls within the restore.
        hold = aws.cloud.inject(faults.reply(502), service="s3", method="PUT", path="secrets/workers", times=None)
        founder = machine(aws, RESTORING)

        def compacts():
            return founder.succeeds("grep", "-q", "SnapshotInterval", f"{STATE}/muster-note.json")

        def forces():
            return "only manager" in founder.journal("--identifier=muster", "--boot") or compacts()

        stages = {"the claim": lambda: "prod/roster.json" in aws.bucket.objects,
                  "the data in place": lambda: founder.succeeds("test", "-e", f"{STATE}/muster-note.json"),
                  "the forcing": forces,
                  "the compacting": compacts}
        for name, reached in stages.items():
            until(reached, name)
            founder.power_cut()
            assert roster(aws)["state"] == "claimed"
            founder.start()
        hold.remove()
        wait_member(founder)
        assert_restored(aws, founder)
        assert roster(aws)["cluster_id"].startswith(aws.original["ID"] + ".")
        aws.managers = [founder]

    def test_after_a_restart_of_the_founder_a_further_manager_and_a_worker_join(self, aws):
        [founder] = aws.managers
        founder.run("systemctl", "restart", "docker.service")
        aws.managers.append(machine(aws, RESTORING))
        aws.worker = machine(aws, as_worker(RESTORING))
        each([*aws.managers, aws.worker], wait_member)
        wait_nodes(aws.managers, [aws.worker])
        assert_restored(aws, aws.managers[1])

    def test_a_task_on_the_new_worker_reads_the_old_secret(self, aws):
        manager = aws.managers[0]
        [secret] = get(manager, "/secrets")
        import_busybox(aws.worker)
        container = {"Image": "busybox", "Command": ["busybox", "grep", "-x", "x", "/run/secrets/key"],
                     "Secrets": [{"SecretID": secret["ID"], "SecretName": "key",
                                  "File": {"Name": "key", "UID": "0", "GID": "0", "Mode": 0o400}}]}
        task = {"ContainerSpec": container, "Placement": {"Constraints": ["node.role==worker"]},
                "RestartPolicy": {"Condition": "on-failure"}}
        create(manager, "services", {"Name": "reader", "TaskTemplate": task})
        until(lambda: any(task["Status"]["State"] == "complete" for task in get(manager, "/tasks")),
              "the task to succeed", longest_pause=3)


class TestASurvivor:
    def test_it_refuses_bad_snapshots_and_keeps_its_last_write_and_its_worker(self, aws):
        lost, survivor, worker = machine(aws, SETTINGS), machine(aws, SETTINGS), machine(aws, as_worker(SETTINGS))
        each([lost, survivor, worker], wait_member)

        # A restore must not take the count of rotations for an order to rotate again.
        lost.insist("muster", "rotate-ca", "begin")
        lost.insist("muster", "rotate-ca", "finish", "--timeout", "4min")
        fill(aws, lost)
        survivor.insist("muster", "snapshot", "/root/good.db")
        create(lost, "configs", {"Name": "last", "Data": "eA=="})
        aws.configs.add("last")
        destroy(lost)

        before = roster(aws)
        survivor.run("sh", "-c", "head -c -9 /root/good.db >/root/short.db && tar czf /root/foreign.db /etc/passwd")
        for path in ("/root/short.db", "/root/foreign.db"):
            until(lambda path=path: "Use another snapshot" in restore(survivor, path).stderr, f"the refusal of {path}")
        assert roster(aws)["generation"] == before["generation"]
        assert "moved the data" not in muster_log(survivor)

        assert "this node's data" in restore(survivor).stderr
        until(lambda: "." in ready_in(survivor), "the restore", longest_pause=2)
        assert_restored(aws, survivor)
        wait_nodes([survivor], [worker])

        # Its dockerd may have found the survivor again before its agent had a reason to read the roster.
        worker.run("systemctl", "restart", "muster-cluster.service")
        until(lambda: ready_in(worker) == ready_in(survivor), "the worker to join anew", longest_pause=2)
