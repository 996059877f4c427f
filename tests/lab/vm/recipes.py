"""Runs the recipes of packaging/images on a stand-in for Debian's cloud image. Each gives a raw disk image."""

import os
import re
import shutil
import socket

from lab.vm import image, makers, network
from lab.vm.image import call
from lab.vm import Lab

RECIPES = image.CHECKOUT / "packaging/images"


def engine():
    return f"--mirror=file://{makers.MIRROR} etcd={makers.etcd_version()}"


def stock():
    """The lab's image without muster and etcd, but with sshd, sudo and cloud-init."""
    plain = image.build(makers.etcd_release(), install=False, packages=["openssh-server", "sudo", "cloud-init"])
    script = image.HERE / "make-stock"

    def fill(out):
        call("qemu-img", "convert", plain.disk, out / "disk.img")
        shutil.copy(plain.kernel, out)
        image.bake_online(out / "disk.img", script)

    key = image.digest(bytes(plain.disk), script.read_bytes())
    return image.cached(image.CACHE / "layers" / key, fill) / "disk.img"


def lab_of(disk, directory):
    directory.mkdir()
    call("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", disk, directory / "image.qcow2")
    return Lab(directory, image.Image(stock().with_name("kernel"), directory / "image.qcow2"))


def with_virt_customize(directory):
    tools = image.base_with(image.default_suite(), ["guestfs-tools"])
    call("cp", "--reflink=auto", stock(), image.package(), directory)
    shutil.copytree(RECIPES, directory / "packaging/images")
    call("unshare", "--mount", "--net", image.HERE / "virt-customize", tools, directory, "--add", "disk.img",
         "--upload", f"{image.package().name}:/tmp/muster.deb", "--write", f"/tmp/engine:{engine()}",
         "--commands-from-file", "packaging/images/virt-customize.txt", root=True)
    return directory / "disk.img"


def open_ssh(guest, key):
    """Lets admin in with a new key, and returns the port on this machine's loopback."""
    call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    guest.put("/home/admin/.ssh/authorized_keys", key.with_suffix(".pub").read_text())
    guest.wait_active("ssh.service")
    guest.run("rm", "/run/nologin")  # The lab masks the unit that would.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    forward = f"hostfwd_add eth1 tcp:127.0.0.1:{port}-{network.GUEST_SERVICE_ADDRESS.partition('/')[0]}:22"
    assert not guest.monitor.call("human-monitor-command", {"command-line": forward})
    return port


def with_packer(directory):
    """A guest takes the place of the EC2 instance; every other line of the recipe is as shipped."""
    with lab_of(stock(), directory / "builder") as lab:
        guest = lab.guest().start()
        source = f"""source "null" "debian" {{
            ssh_host = "127.0.0.1"
            ssh_port = {open_ssh(guest, directory / "key")}
            ssh_username = "admin"
            ssh_private_key_file = "{directory}/key"
            ssh_timeout = "10m"
        }}"""
        recipe = re.sub(r"(?ms)^source .*?^}", source, (RECIPES / "packer/muster.pkr.hcl").read_text())
        shutil.copy(RECIPES / "install-engine", directory)
        (directory / "packer").mkdir()
        (directory / "packer/lab.pkr.hcl").write_text(recipe.replace("source.amazon-ebs.", "source.null."))
        print(call("env", "-i", f"PATH={os.environ['PATH']}", f"HOME={directory}", "CHECKPOINT_DISABLE=1", "packer",
                   "build", f"-var=deb={image.package()}", "-var=region=none", f"-var=engine={engine()}",
                   directory / "packer/lab.pkr.hcl"))
        guest.shutdown()
        call("qemu-img", "convert", guest.directory / "root.qcow2", directory / "disk.img")
    return directory / "disk.img"
