"""Guests that know only from DMI that they are on Azure, under the shipped roles."""

import json

import pytest

from lab.clouds.azure import guests
from lab.clouds.azure.disks import misbehave
from lab.vm.inspection import serial_under
from lab.vm.swarm_guests import IMAGE, muster_log, wait_nodes
from lab.wait import until

pytestmark = pytest.mark.long

NAMES = [f"disk{number}" for number in range(5)]
WAAGENT = {"/etc/systemd/system/unused.target.wants/waagent.service": ""}


@pytest.fixture(scope="class")
def azure(make_class_lab, request):
    lab = make_class_lab(files={**IMAGE["files"], **guests.FILES, **WAAGENT}, enable=IMAGE["enable"] + guests.UNITS,
                         slowdown=request.cls.slowdown)
    azure = guests.Azure(lab, allow_attach=True)
    yield azure
    assert azure.cloud.denials == []


class TestFiveDisks:
    slowdown = 1

    @pytest.fixture(scope="class")
    def guest(self, azure):
        for name in NAMES:
            azure.cloud.disks.create(name)
        volumes = "".join(f"[Volume {name}]\nDevice=azure:disk:{name}\nAttach=yes\nWhere=/srv/{name}\n"
                          for name in NAMES)
        return azure.guest(f"#muster\n{volumes}[Signal]\nType=azure\n", {0: "other"},
                           kernel_options=["systemd.mask=docker.service", "systemd.mask=containerd.service"])

    @staticmethod
    def wait_marks(guest):
        until(lambda: guest.out("cat", *(f"/srv/{name}/mark" for name in NAMES), check=False).split() == NAMES,
              "every disk to be back at its own mount point", longest_pause=3)
        assert [serial_under(guest, f"/srv/{name}") for name in NAMES] == NAMES

    def test_they_are_attached_at_once_through_a_failing_api(self, azure, guest):
        rules = misbehave(azure.cloud)
        assert azure.wait_for_signal(guest.start()).status == "success"

        luns = azure.cloud.disks.luns(guest.instance)
        assert sorted(luns) == [*NAMES, "other"] and sorted(luns.values()) == list(range(6))
        assert all(rule.hits for rule in rules)
        assert azure.cloud.impatient() == azure.cloud.disks.overlaps == []
        for name in NAMES:
            guest.put(f"/srv/{name}/mark", f"{name}\n")
        guest.run("sync")
        self.wait_marks(guest)

    def test_another_agents_report_is_warned_of(self, guest):
        assert "waagent reports this VM ready by itself" in muster_log(guest)

    def test_detached_at_once_they_return_to_their_mount_points_from_other_luns(self, azure, guest):
        disks, before = azure.cloud.disks, azure.cloud.disks.luns(guest.instance)
        rules = misbehave(azure.cloud)
        disks.failures["detach"] = ["InternalOperationError", None] * 4
        disks.begin(guest.instance, detach=disks.all)
        disks.advance()

        until(lambda: sorted(disks.luns(guest.instance) or []) == NAMES, "five disks, and none stuck")
        self.wait_marks(guest)
        after = disks.luns(guest.instance)
        assert sorted(after.values()) == list(range(5)) and any(after[name] != before[name] for name in NAMES)
        assert all(rule.hits for rule in rules)
        assert azure.cloud.impatient() == disks.overlaps == []

    def test_a_reboot_finds_them_without_resource_manager(self, azure, guest):
        guest.shutdown()
        asked = len(azure.cloud.requests_to("arm"))
        self.wait_marks(guest.start())
        assert len(azure.cloud.requests_to("arm")) == asked


class TestSwarm:
    slowdown = 2

    def test_a_manager_and_a_worker_form_a_swarm_on_lun_disks(self, azure):
        voters, workers = (azure.deployment.user_data_of(role, "swarm") for role in ("voter", "worker"))
        manager = azure.guest(voters.replace("Size=3", "Size=1"), {0: "manager", 1: "spare"}).start()
        workers = workers.replace(azure.deployment.identities["worker"].resource, azure.deployment.identity.resource)
        worker = azure.guest(workers.replace("lun0", "lun3"), {0: "unused", 3: "worker"}).start()

        assert [azure.wait_for_signal(guest).status for guest in (manager, worker)] == ["success"] * 2
        wait_nodes([manager], [worker])
        assert [serial_under(guest, "/srv/data") for guest in (manager, worker)] == ["manager", "worker"]
        assert worker.out("findmnt", "--noheadings", "--output=FSROOT", "/var/lib/docker") == "/docker"

        roster = json.loads(azure.deployment.container.objects["cluster/roster.json"])
        assert [voter["node"] for voter in roster["voters"]] == [manager.instance.id]
        answer = worker.out("curl", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/azure")
        assert json.loads(answer) == {"ApplicationHealthState": "Healthy"}
