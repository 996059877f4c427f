"""muster-nomad.service in one guest, with Nomad's data on a volume: as a server, and as a client."""

import json
import os
from pathlib import Path

import pytest

from lab.clouds.aws.guests import BUCKET, Aws
from lab.engines import NOMAD_KEEPS_TO_ITSELF
from lab.vm.inspection import assert_clean_boot, assert_in_order, files_beneath, serial_under, wait_settled
from lab.engines.nomad_jobs import job_document
from lab.vm.volumes import tool
from lab.wait import until

pytestmark = pytest.mark.long

UNIT = "muster-nomad.service"
MOUNT_POINT = "/var/lib/nomad"
SECRETS = f"{MOUNT_POINT}/data/muster/secrets.json"
COMMON = f"""\
[Nomad]
ConfigDirectory=/etc/muster/nomad.d
[Volume data]
Device=serial:data
Where={MOUNT_POINT}
[Signal]
Type=cloudformation
"""


@pytest.fixture
def aws(suite, make_lab):
    if not os.environ.get("NOMAD_BINARY"):
        pytest.skip("NOMAD_BINARY is not set; scripts/test sets it")
    return Aws(make_lab({"/usr/local/bin/nomad": Path(os.environ["NOMAD_BINARY"]).read_bytes(),
                         "/etc/muster/nomad.d/lab.hcl": NOMAD_KEEPS_TO_ITSELF}, suite=suite, slowdown=2))


def api(guest, path, *options):
    """With the management token, from the secrets of the guest's server."""
    secrets = guest.out("sh", "-c", f"cat /run/server/data/muster/secrets.json || cat {SECRETS}")
    options = ("--header", f"X-Nomad-Token: {json.loads(secrets)['acl_token']}", *options)
    settings = dict(line.split("=", 1) for line in guest.read("/run/muster/nomad.env").split())
    return json.loads(guest.insist("curl", "-sSf", "--cacert", settings["NOMAD_CACERT"], "--key",
                                   settings["NOMAD_CLIENT_KEY"], "--cert", settings["NOMAD_CLIENT_CERT"], *options,
                                   f"https://localhost:4646{path}"))


def user_of_nomad(guest):
    return guest.out("ps", "-o", "user=", "-p", guest.unit(UNIT, "MainPID"))


def assert_data_on_the_volume(guest, path):
    assert serial_under(guest, f"{MOUNT_POINT}/data/{path}") == "data"
    assert files_beneath(guest, MOUNT_POINT) == []


def test_a_server_founds_on_its_volume_renews_and_comes_back_after_a_reboot(aws):
    cluster = f"[Cluster]\nType=nomad\nName=prod\nStore=s3://{BUCKET}/prod\nCertificateLifetime=1min\n"
    guest = aws.guest(f"#muster\n{cluster}{COMMON}", disks=[aws.lab.disk("data")]).start()
    signal = aws.wait_for_signal(guest)
    assert signal.status == "success", signal.reason
    wait_settled(guest)
    assert_clean_boot(guest)
    assert_data_on_the_volume(guest, "server/raft/raft.db")
    assert user_of_nomad(guest) == "nomad"
    servers = api(guest, "/v1/operator/raft/configuration")["Servers"]
    api(guest, "/v1/var/kept", "--request", "PUT", "--data", '{"Items": {"value": "yes"}}')

    pid = guest.unit(UNIT, "MainPID")
    until(lambda: "reloading server connections" in guest.journal("--unit", UNIT),
          "Nomad to take its new certificate", longest_pause=5)
    assert guest.unit(UNIT, "MainPID") == pid

    guest.reboot()
    wait_settled(guest)
    assert api(guest, "/v1/operator/raft/configuration")["Servers"] == servers
    assert api(guest, "/v1/var/kept")["Items"] == {"value": "yes"}
    assert len(aws.signals(guest)) == 1
    last_boot = guest.journal("--boot=-1", "_PID=1")
    assert_in_order(last_boot, f"Stopped {UNIT}", "Unmounting var-lib-nomad.mount", "Unmounted var-lib-nomad.mount")
    assert f"{UNIT}: Failed" not in last_boot


def test_a_clients_task_outlives_a_restart_of_the_unit_but_not_its_data(aws):
    """Its server is a `muster run` in the same guest."""
    cluster = "[Cluster]\nType=nomad\nName=prod\nStore=file:///srv\n"
    guest = aws.guest(f"#muster\n{cluster}Role=worker\n{COMMON}", disks=[aws.lab.disk("data")]).start().wait_booted()
    guest.put("/run/server.conf", f"[Node]\nPlatform=none\nId=server\n{cluster}[Nomad]\nPort=5646\n"
                                  "DataDirectory=/run/server/data\nConfigDirectory=/etc/muster/nomad.d\n")
    guest.run("systemd-run", "--setenv=RUNTIME_DIRECTORY=/run/server/run", "--setenv=STATE_DIRECTORY=/run/server/state",
              "muster", "run", "--config", "/run/server.conf")
    signal = aws.wait_for_signal(guest)
    assert signal.status == "success", signal.reason
    assert_data_on_the_volume(guest, "client/state.db")
    assert user_of_nomad(guest) == "root"

    job = job_document("/run", 1)
    job["Job"]["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"] = 200
    api(guest, "/v1/jobs", "--data", json.dumps(job))
    task = guest.insist("pgrep", "--exact", "flock")
    until(lambda: api(guest, "/v1/job/hold/allocations")[0]["ClientStatus"] == "running", "the task to be reported")

    pid = guest.unit(UNIT, "MainPID")
    guest.run("systemctl", "stop", UNIT)
    until(lambda: guest.unit(UNIT, "MainPID") not in ("0", pid), "muster to start Nomad again")
    assert [each["Status"] for each in api(guest, "/v1/nodes")] == ["ready"]
    assert guest.out("pgrep", "--exact", "flock") == task

    # Data that is set aside takes its task along.
    guest.run("rm", f"{MOUNT_POINT}/data/client/secret-id")
    until(lambda: guest.succeeds("sh", "-c", f"ls -d {MOUNT_POINT}/data/muster/set-aside/*/client"),
          "the data to be set aside", longest_pause=3)
    assert task not in guest.out("pgrep", "--exact", "flock", check=False).split()
    until(lambda: len(api(guest, "/v1/nodes")) == 2, "the client to register again", longest_pause=3)
    job = job_document("/run", 1, kind="system")
    job["Job"]["ID"] = "again"
    job["Job"]["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"] = 200
    api(guest, "/v1/jobs", "--data", json.dumps(job))
    guest.insist("pgrep", "--exact", "flock")

    # The task keeps the mount unit from stopping, so it is systemd's last sweep that unmounts the volume.
    guest.shutdown()
    superblock = tool("dumpe2fs", "-h", guest.disks[0].path).stdout
    assert "has_journal" in superblock and "needs_recovery" not in superblock
