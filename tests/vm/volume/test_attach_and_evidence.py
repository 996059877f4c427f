"""One AWS guest's life, in order: it attaches a volume, fails, reboots and is cleaned."""

import pytest

from lab.clouds.aws.guests import BUCKET, Aws
from lab.clouds.aws import faults
from lab.vm.etcd_guests import IMAGE_FILES
from lab.vm.inspection import serial_under, status, wait_status
from lab.wait import until

USER_DATA = f"""\
#muster
[Node]
Require=app.service
ReportTo=s3://{BUCKET}/reports
HealthPort=8080

[Cluster]
Type=etcd
Name=prod

[Etcd]
DataDirectory=/var/lib/etcd/data

[Volume data]
Device=aws:tag:pool=data
Attach=yes
Where=/srv/data

[Signal]
Type=cloudformation
"""


@pytest.fixture(scope="module")
def aws(make_module_lab):
    aws = Aws(make_module_lab(files=IMAGE_FILES))
    aws.previous = aws.cloud.add_instance()
    aws.volume = aws.cloud.ebs.create_volume(tags={"pool": "data"}, holder=aws.previous.id,
                                             attachment="detaching")
    return aws


@pytest.fixture(scope="module")
def guest(aws):
    guest = aws.guest(USER_DATA)
    aws.cloud.ebs.on_attached = lambda volume, _: guest.attach(aws.lab.disk(volume.serial))
    return guest.start()


def health(guest, path):
    return guest.out("curl", "--silent", "--noproxy", "*", f"http://{guest.address}:8080{path}", check=False)


def test_a_late_volume_is_attached_by_its_tag_and_mounted(aws, guest):
    wait_status(guest, f"being detached from {aws.previous.id}")
    assert f"aws:{aws.volume.id} is not free" in guest.out("muster", "plan")
    aws.cloud.ebs.finish(aws.volume)

    wait_status(guest, "data is mounted at /srv/data")
    assert aws.cloud.ebs.held_by(guest.instance) == [aws.volume]
    assert serial_under(guest, "/srv/data") == aws.volume.serial
    guest.put("/srv/data/kept", "precious")


def test_the_health_port_listens_on_the_guests_address(guest):
    until(lambda: health(guest, "/ready") == "ready", "the health port to say ready")
    assert health(guest, "/live") == "live"


def test_a_failure_is_on_the_serial_console_and_in_the_store_before_it_is_signalled(aws, guest):
    seen = []
    aws.cloud.inject(faults.before(lambda _: seen.append((guest.console(), dict(aws.bucket.objects)))),
                     service="cloudformation", when=lambda request: "Status" in request.form)
    guest.run("systemd-run", "--unit=app", "false")
    assert aws.wait_for_signal(guest).status == "failure"

    (console, objects), = seen
    (key, report), = objects.items()
    assert f"muster: FAILURE on {guest.instance.id}: app.service: the unit failed" in console
    assert console.count("muster: etcd| ") == 20
    until(lambda: f"muster: sent a report to s3://{BUCKET}/{key}" in guest.console(), "the last line")
    for evidence in ("app.service: the unit failed", "Started muster-cluster.service", "etcd["):
        assert evidence.encode() in report
    assert b"PRIVATE KEY" not in report


def test_a_reboot_finds_the_same_volume_without_ec2(aws, guest):
    guest.shutdown()
    asked = len(aws.cloud.requests_to("ec2"))
    aws.cloud.ebs.create_volume(tags={"pool": "data"})
    guest.start()
    wait_status(guest, "a voter of etcd cluster prod")
    assert guest.read("/srv/data/kept") == "precious"
    assert f"Device=aws:{aws.volume.id}" in guest.out("muster", "report")
    assert len(aws.cloud.requests_to("ec2")) == asked


def test_clean_stops_the_engine_and_spares_the_volume(guest):
    assert "Deleted /var/lib/etcd/data/member" in guest.out("muster", "clean", "--yes")
    assert guest.out("find", "/var/lib/muster", "/var/lib/etcd", "-type", "f") == ""
    assert guest.unit("muster-etcd.service") == guest.unit("muster-cluster.service") == "inactive"
    assert guest.read("/srv/data/kept") == "precious"
    assert "ready" not in status(guest).stdout
