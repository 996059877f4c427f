"""Images that the shipped recipes have built."""

import shutil

import pytest

from lab.vm import makers, recipes
from lab.vm.etcd_guests import IMAGE_FILES, LONE_NODE, MOUNT_POINT, etcdctl
from lab.vm.image import call
from lab.vm.inspection import assert_clean_boot, serial_under, wait_settled


def files_in(disk, directory, *paths):
    """{name: content} of the files at or below the paths."""
    directory.mkdir()
    call("debugfs", "-R", f"rdump {' '.join(paths)} {directory}", f"{disk}?offset=1048576")
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.long
@pytest.mark.parametrize("bake", [
    recipes.with_virt_customize,
    pytest.param(recipes.with_packer, marks=pytest.mark.skipif(not shutil.which("packer"), reason="no Packer")),
])
def test_the_image_holds_no_node_state_and_boots_into_a_cluster(bake, tmp_path):
    disk = bake(tmp_path)
    state = files_in(disk, tmp_path / "state", "/etc/machine-id", "/var/lib/muster", "/var/lib/etcd",
                     "/var/lib/cloud", "/tmp/muster.deb")
    assert state == {"machine-id": b""}

    with recipes.lab_of(disk, tmp_path / "lab") as lab:
        config = "".join([LONE_NODE, *IMAGE_FILES.values()])
        guest = lab.guest(disks=[lab.disk("data")], credentials={"muster.conf": config}).start()
        wait_settled(guest)
        assert_clean_boot(guest)
        assert guest.unit("etcd.service", "LoadState") == "not-found"
        assert makers.etcd_version() in guest.out("muster", "members")
        assert serial_under(guest, MOUNT_POINT) == "data"
        assert etcdctl(guest, "put", "baked", "yes") == "OK"
        assert "Subject: This node founded the cluster" in guest.journal("--catalog")
    disk.unlink()
