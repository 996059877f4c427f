"""muster for arm64, cross-built and run under qemu-user."""

import re

import pytest

from lab import arm64
from lab.drivers import ROOT
from lab.local import backups
from lab.local.checks import assert_one_cluster
from lab.vm.image import call

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def build():
    arm64.inside("""
        mkdir -p build/arm64
        exec 9>build/arm64.lock; flock 9
        if ! test -e build/arm64/build.ninja; then
            meson env2mfile --cross --debarch arm64 -o build/arm64/debian.ini
            printf "[binaries]\\nexe_wrapper = 'qemu-aarch64-static'\\n" >build/arm64/qemu.ini
            meson setup build/arm64 -Dtests=enabled -Doptimization=0 \\
                --cross-file build/arm64/debian.ini --cross-file build/arm64/qemu.ini
        fi""")
    return "build/arm64"


@pytest.fixture(scope="module")
def deb():
    return ROOT / arm64.inside("packaging/build-deb arm64").splitlines()[-1].removeprefix("/mnt/")


def test_the_unit_tests_pass(build):
    said = arm64.inside(f"flock {build}.lock meson test -C {build} --timeout-multiplier=4 --print-errorlogs")
    assert int(re.search(r"^Ok: +(\d+)", said, re.M)[1]) == len(list(ROOT.glob("tests/unit/*/test_*.c")))


def test_the_package_forms_a_cluster_and_restores_it(deb, group, tmp_path):
    assert call("dpkg-deb", "--field", deb, "Architecture") == "arm64\n"
    call("dpkg", "--extract", deb, tmp_path / "package")
    group.muster = arm64.emulated(tmp_path / "package/usr/bin/muster", tmp_path / "muster")
    group.use_s3()

    nodes = group.form(3)
    assert_one_cluster(group, nodes)
    nodes[0].write("kept", "yes")
    backups.snapshot(nodes[0])
    assert backups.lose_all_and_restore(group, nodes).read("kept") == "yes"
