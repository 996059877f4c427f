"""The recipes' install-engine, in a chroot of the guests' Debian. The makers' sites are stand-ins."""

import pytest

from lab.vm import image, makers, recipes
from lab.vm.image import call

pytestmark = pytest.mark.long
INSTALL = f"sh /root/install-engine --mirror=file://{makers.MIRROR}"


@pytest.fixture(scope="module")
def inside(tmp_path_factory):
    """Runs a script in the image, without a network."""
    top, work, suite = tmp_path_factory.mktemp("image"), tmp_path_factory.mktemp("work"), image.default_suite()

    def run(script):
        (work / "script").write_text(f"#!/bin/sh -e\n{script}\n")
        (work / "script").chmod(0o755)
        try:
            return call("unshare", "--mount", "--net", image.HERE / "bake", top / "disk.img", work, "script", root=True)
        finally:
            (top / "disk.img.root").rmdir()

    call("cp", "--reflink=auto", image.base(suite) / "disk.img", top)
    (work / "files.tar").write_bytes(image.archive({
        **makers.etcd_release(), **makers.repositories(tmp_path_factory.mktemp("keys"), suite),
        "/etc/apt/sources.list": "", "/root/install-engine": (recipes.RECIPES / "install-engine").read_bytes()}))
    run("tar -C / --no-overwrite-dir -xf /run/lab/files.tar")
    (work / "files.tar").unlink()
    yield run
    (top / "disk.img").unlink()


def test_an_unknown_engine_is_named(inside):
    with pytest.raises(RuntimeError, match="'consul' is none of etcd"):
        inside(f"{INSTALL} consul")


def test_etcd_is_installed_only_if_its_checksum_fits(inside):
    version, tarball = makers.etcd_version(), f"{makers.MIRROR}/github.com/*/*/*/*/*/*.gz"
    with pytest.raises(RuntimeError, match="tar.gz: FAILED"):
        inside(f"truncate --size=+512 {tarball}; {INSTALL} etcd={version}")
    assert inside("ls /usr/local/bin") == ""

    inside(f"truncate --size=-512 {tarball}; {INSTALL} etcd={version}")
    assert version in inside("/usr/local/bin/etcd --version; test -x /usr/local/bin/etcdctl")


def test_the_other_engines_come_from_signed_repositories_and_are_held(inside):
    inside(f"{INSTALL} swarm nomad kubernetes")
    assert inside("dpkg-query --show nomad containerd.io").split() == ["containerd.io", "2.1.5-1", "nomad", "1.11.3-1"]
    assert inside("apt-mark showhold").split() == ["kubeadm", "kubectl", "kubelet", "nomad"]
    assert inside("readlink /etc/systemd/system/nomad.service; test ! -e /usr/sbin/policy-rc.d") == "/dev/null\n"
