"""The source tarball and the rpm of the last commit."""

from lab.drivers import ROOT
from lab.vm.image import call


def make_tarball(directory):
    call("git", "clone", "--quiet", ROOT, directory / "muster")
    call("meson", "setup", directory / "dist", directory / "muster")
    call("meson", "dist", "-C", directory / "dist", "--no-tests")
    [tarball] = directory.glob("dist/meson-dist/muster-*.tar.xz")
    return tarball


def make_rpm(tarball, directory):
    """Dependencies go unchecked: this machine's libraries are not in rpm's database."""
    call("rpmbuild", "-bb", "--nodeps", f"--define=_topdir {directory}", f"--define=_sourcedir {tarball.parent}",
         f"--define=_dbpath {directory}/db", ROOT / "packaging/rpm/muster.spec",
         "--define=optflags -O2 -D_FORTIFY_SOURCE=2",
         "--define=__brp_compress bash /usr/lib/rpm/brp-compress")  # Under dash it compresses nothing.
    [rpm] = directory.glob("RPMS/*/muster-[0-9]*.rpm")
    return rpm
