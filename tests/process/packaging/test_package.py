"""What users install: the .deb, the .rpm, a plain `meson install`, and the image recipes."""

import os
import re
import shutil
import subprocess

import pytest

from lab.vm import image
from lab.drivers import AGENT, ROOT
from lab.rpm import make_rpm, make_tarball
from lab.vm.image import call

VERSION = re.search(r"version: '(.+)'", (ROOT / "meson.build").read_text())[1]
RECIPES = ROOT / "packaging/images"
INSTALLED = [
    "bin/muster", "lib/systemd/system/muster-ready.target", "lib/systemd/catalog/muster.catalog",
    "lib/systemd/system-preset/80-muster.preset", "lib/sysusers.d/muster.conf",
    "share/man/man8/muster.8", "share/man/man5/muster.conf.5",
    "share/bash-completion/completions/muster", "share/doc/muster/reference/configuration.md",
    "share/doc/muster/runbooks/stuck-boot.md", "share/muster/alerts.yml", "share/muster/dashboard.json",
]

LEFT_TO_AN_RPM_DISTRIBUTION = {
    "unstripped-binary-or-object",  # Debian's rpm splits off no debug package.
    "invalid-license",  # Its rpmlint has no list of licences,
    "no-group-tag",  # wants a tag that is obsolete,
    "no-manual-page-for-binary",  # and takes a page's section for its name.
}


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"not installed: {missing}")


def assert_hardened(binary):
    elf = call("readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms", binary)
    signs = {
        "position independence": r"FLAGS_1.* PIE",
        "read-only relocations": r"GNU_RELRO",
        "immediate binding": r"BIND_NOW",
        "a stack that is not executable": r"GNU_STACK.* RW +0x",
        "a stack protector": r"__stack_chk_fail",
        "fortified calls": r"__\w*printf_chk",
    }
    assert [name for name, sign in signs.items() if not re.search(sign, elf)] == []
    assert not re.search(r"RPATH|RUNPATH|TEXTREL", elf)


def assert_complete(prefix):
    """Some distributions compress pages, and keep units under /lib."""
    assert [path for path in INSTALLED if not any([*prefix.glob(f"{path}*"), *prefix.parent.glob(path)])] == []
    assert call(prefix / "bin/muster", "--version") == f"muster {VERSION}\n"
    assert_hardened(prefix / "bin/muster")


def test_the_deb_is_complete_hardened_and_clean_under_lintian(tmp_path):
    deb = image.package()
    call("dpkg", "--extract", deb, tmp_path)
    assert_complete(tmp_path / "usr")
    assert call("dpkg-deb", "--field", deb, "Version").strip() == VERSION
    call("lintian", "--profile=debian", "--fail-on=error,warning", deb)


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return make_tarball(tmp_path_factory.mktemp("source"))


@pytest.mark.long
@pytest.mark.parametrize("origin", ["clone", "tarball"])
def test_meson_install_gives_a_working_muster_under_any_prefix(request, origin, tmp_path, group):
    source, prefix = tmp_path / f"muster-{VERSION}", tmp_path / "any/prefix"
    if origin == "clone":
        call("git", "clone", "--quiet", ROOT, source)
    else:
        call("tar", "-C", tmp_path, "-xf", request.getfixturevalue("tarball"))
    call("meson", "setup", source / "build", source, f"--prefix={prefix}", "-Dtests=disabled")
    call("meson", "install", "-C", source / "build")
    shutil.rmtree(source)

    assert_complete(prefix)
    units = "".join(path.read_text() for path in prefix.glob("lib/systemd/system/**/*") if path.is_file())
    assert set(re.findall(r"[= ](\S*/muster) (?:step|engine|guard)", units)) == {f"{prefix}/bin/muster"}
    (prefix / "etc/muster").mkdir(parents=True)
    (prefix / "etc/muster/muster.conf").write_text("[Node]\nId=prefixed\n")
    assert "Id=prefixed" in call("env", f"RUNTIME_DIRECTORY={tmp_path}", prefix / "bin/muster", "check", "--print")

    group.muster = str(prefix / "bin/muster")
    [node] = group.form(1)
    assert group.verdicts(node) == ["success"]


@pytest.mark.long
def test_the_rpm_builds_from_the_tarball_and_passes_rpmlint(tarball, tmp_path):
    need("rpmbuild", "rpmlint")
    rpm = make_rpm(tarball, tmp_path)

    (tmp_path / "root").mkdir()
    archive = subprocess.run(["rpm2cpio", rpm], capture_output=True, check=True).stdout
    subprocess.run(["cpio", "--extract", "--make-directories"], input=archive, cwd=tmp_path / "root", check=True)
    assert_complete(tmp_path / "root/usr")

    scripts = call("rpm", f"--dbpath={tmp_path}/db", "--query", "--package", "--scripts", rpm)
    assert "enable muster-ready.target" in scripts and not re.search(r"systemctl.*start|--now", scripts)

    (tmp_path / "rpmlint.toml").write_text('CompressExtension = "gz"\n')
    report = call("rpmlint", "--permissive", f"--config={tmp_path}/rpmlint.toml",
                  f"--rpmlintrc={ROOT}/packaging/rpm/muster.rpmlintrc", rpm)
    assert "1 packages and 0 specfiles checked" in report
    assert set(re.findall(r": [EW]: (\S+)", report)) <= LEFT_TO_AN_RPM_DISTRIBUTION, report


@pytest.mark.long
def test_muster_stays_enabled_where_the_presets_disable_everything_else(tmp_path):
    """As on the first boot of RHEL 10."""
    need("systemctl")
    units, presets = tmp_path / "usr/lib/systemd/system", tmp_path / "usr/lib/systemd/system-preset"
    units.mkdir(parents=True)
    presets.mkdir()
    shutil.copy(ROOT / "units/muster.preset", presets / "80-muster.preset")
    (presets / "99-default-disable.preset").write_text("disable *\n")
    for name in ("muster-ready.target", "other.target"):
        shutil.copy(ROOT / "units/muster-ready.target", units / name)

    call("systemctl", f"--root={tmp_path}", "enable", "muster-ready.target", "other.target")
    call("systemctl", f"--root={tmp_path}", "preset-all")
    assert [link.name for link in tmp_path.glob("etc/systemd/system/*.wants/*")] == ["muster-ready.target"]


def test_each_recipe_ends_in_muster_clean():
    for recipe in ("packer/muster.pkr.hcl", "virt-customize.txt"):
        last_command = [line for line in (RECIPES / recipe).read_text().splitlines() if re.search(r"\w", line)][-1]
        assert "muster clean --yes" in last_command


def test_the_rpm_spec_has_this_version():
    assert re.search(r"^Version: +(\S+)", (ROOT / "packaging/rpm/muster.spec").read_text(), re.M)[1] == VERSION


@pytest.mark.long
def test_packer_accepts_its_recipe(tmp_path):
    """With Debian 12's Packer, which has the Amazon builder built in. It gets no network."""
    need("packer")
    call("unshare", "--map-root-user", "--net", "env", "-i", f"PATH={os.environ['PATH']}", f"HOME={tmp_path}",
         "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "packer", "validate", f"-var=deb={AGENT}",
         "-var=region=eu-west-1", RECIPES / "packer/muster.pkr.hcl")
