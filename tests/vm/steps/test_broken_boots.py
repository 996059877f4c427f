"""Five common mistakes. For each, `muster status` gives the cause, and `journalctl -x` the remedy too."""

import pytest

from lab.vm import image
from lab.clouds.aws.guests import Aws
from lab.clouds.aws.iam import Policy
from lab.vm.etcd_guests import IMAGE_FILES, USER_DATA
from lab.vm.inspection import status

pytestmark = pytest.mark.long

SHORT_WAIT = "[Node]\nTimeout=2min\n"


@pytest.fixture
def aws(make_lab):
    return Aws(make_lab(IMAGE_FILES))


def assert_explained(aws, guest, cause, remedy):
    signal = aws.wait_for_signal(guest.start())
    result = status(guest)
    journal = guest.out("journalctl", "--catalog", "--boot", "--unit=muster-*")
    print(result.stdout, journal, sep="\n")
    assert (signal.status, result.status) == ("failure", 1)
    assert cause in result.stdout and cause in journal and remedy in journal


def test_a_typo(aws):
    guest = aws.guest(USER_DATA.replace("Where=", "Were="), disks=[aws.lab.disk("data")])
    assert_explained(aws, guest, "user-data:10:", "In the user data: correct it")


def test_a_disk_that_never_comes(aws):
    guest = aws.guest(USER_DATA + SHORT_WAIT, disks=[aws.lab.disk("dada")])
    assert_explained(aws, guest, "serial:data", "A disk: attach it")


def test_a_disk_with_another_file_system(aws):
    disk = aws.lab.disk("data")
    image.call("mkfs.btrfs", disk.path)
    assert_explained(aws, aws.guest(USER_DATA, disks=[disk]), "btrfs", "Correct Device= or Type=")


def test_a_store_that_denies_access(aws):
    guest = aws.guest(USER_DATA + SHORT_WAIT, disks=[aws.lab.disk("data")])
    guest.instance.policy = Policy([{"Effect": "Allow", "Action": ["cloudformation:*", "ec2:*"], "Resource": "*"}])
    assert_explained(aws, guest, "AccessDenied", "permissions")


def test_an_engine_that_cannot_start(aws):
    guest = aws.guest(USER_DATA + SHORT_WAIT + "[Etcd]\nOption=quota-backend-bytes=lots\n",
                      disks=[aws.lab.disk("data")])
    assert_explained(aws, guest, 'invalid value "lots"', "The engine")
