"""Volumes on machines with something special: a TPM, or SELinux."""

import subprocess

import pytest

from lab.vm import MIB
from lab.vm.volumes import LayeredRig, Rig, section
from lab.wait import until

pytestmark = pytest.mark.long


def test_a_key_in_the_tpm_opens_the_volume_again_and_a_cleared_tpm_leaves_it_alone(make_lab, tmp_path):
    lab, socket = make_lab(packages=LayeredRig.PACKAGES), tmp_path / "tpm"
    tpm = subprocess.Popen(["swtpm", "socket", "--tpm2", "--tpmstate", f"dir={tmp_path}", "--terminate",
                            "--ctrl", f"type=unixio,path={socket}"])
    lab.on_close(lambda: tpm.kill() or tpm.wait())
    until(socket.exists, "the TPM")
    disk = lab.disk("data", 64 * MIB, "scsi")
    guest = lab.guest(disks=[disk])
    guest.qemu_options = ["-chardev", f"socket,id=tpm,path={socket}", "-tpmdev", "emulator,id=tpm0,chardev=tpm",
                          "-device", "tpm-tis,tpmdev=tpm0"]
    rig = LayeredRig(guest.start().wait_booted())
    rig.up(section("data", Encrypt="tpm2"))
    rig.assert_ready()
    guest.put("/srv/data/marker", "sealed")
    header = guest.out("cryptsetup", "luksDump", "/dev/sda")
    assert "systemd-tpm2" in header and header.count(": luks2") == 1

    rig.take_down()
    guest.run("systemctl", "start", "muster-ready.target")
    assert rig.marker("/srv/data") == "sealed"
    guest.resize(disk, 192 * MIB)
    until(lambda: rig.size("/srv/data") > 128 * MIB, "the volume to grow", timeout=120)

    # TPM2_Clear, under the lockout hierarchy's empty password.
    rig.take_down()
    clear = bytes.fromhex("8002 0000001b 00000126 4000000a 00000009 40000009 0000 00 0000")
    guest.run("sh", "-c", "exec 3<>/dev/tpm0; cat >&3; head -c 10 <&3 >/dev/null", stdin=clear)
    before = disk.checksum()
    guest.run("systemctl", "start", "--no-block", "muster-ready.target")
    rig.wait_for("data", "refused", "left untouched")
    assert disk.checksum() == before and rig.formats() == 1


def test_a_new_file_system_and_its_binds_are_labelled_before_their_user_starts(make_lab):
    user = "[Service]\nType=oneshot\nExecStart=sh -c 'stat -c %%C /var/lib/postgresql /var/www >/root/seen'\n"
    lab = make_lab(packages=("selinux-policy-default",), files={"/etc/systemd/system/user.service": user})
    guest = lab.guest(disks=[lab.disk("data", 64 * MIB)], kernel_options=[
        "security=selinux", "enforcing=0", "systemd.mask=selinux-autorelabel-mark.service"])
    rig = Rig(guest.start().wait_booted())
    rig.up(section("data", Where="/var/lib/postgresql", Bind="www:/var/www", Before="user.service"))
    rig.assert_ready()
    guest.run("systemctl", "start", "user.service")
    assert [label.split(":")[2] for label in guest.read("/root/seen").split()] == [
        "postgresql_db_t", "httpd_sys_content_t"]
