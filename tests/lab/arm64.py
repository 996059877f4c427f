"""A Debian 12 that cross-builds for arm64 and runs the result under qemu-user. Making and entering it needs root."""

import os

from lab.vm.image import CACHE, CHECKOUT, cached, call, digest

LIBRARIES = "blkid cmocka curl4-openssl expat1 json-c mount ssl systemd udev".split()
PACKAGES = ",".join([
    *"crossbuild-essential-arm64 debhelper meson rsync qemu-user-static pkgconf:arm64 zlib1g-dev:arm64".split(),
    *"e2fsprogs xfsprogs ntfs-3g gdisk openssl tzdata".split(), *(f"lib{name}-dev:arm64" for name in LIBRARIES)])

ENTER = """
mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && mount -t tmpfs tmpfs "$0/tmp" &&
mount --bind "$1" "$0/mnt" && exec chroot --userspec="$2" "$0" env -i --chdir=/mnt PATH=/usr/sbin:/usr/bin sh -ec "$3"
"""


def system():
    def fill(out):
        call("mmdebstrap", "--mode=root", "--variant=apt", "--architectures=amd64,arm64", f"--include={PACKAGES}",
             "--keyring=/usr/share/keyrings/debian-archive-keyring.gpg", "--dpkgopt=force-unsafe-io", "bookworm",
             out / "root", os.environ.get("MUSTER_LAB_MIRROR", "http://deb.debian.org/debian"), root=True)

    return cached(CACHE / "base" / f"arm64-{digest(PACKAGES.encode())}", fill)


def inside(script):
    """Runs a shell script in there, at the top of this checkout."""
    return call("unshare", "--mount", "sh", "-c", ENTER, system() / "root", CHECKOUT, f"{os.getuid()}:{os.getgid()}",
                script, root=True)


def emulated(program, wrapper):
    """Makes `wrapper` a script that runs the program on this machine."""
    # Not by qemu's -L, which would also redirect the program's own opening of "/".
    root = system() / "root"
    libraries = root / "lib/aarch64-linux-gnu"
    wrapper.write_text(f"#!/bin/sh\nexec {root}/usr/bin/qemu-aarch64-static {libraries}/ld-linux-aarch64.so.1 "
                       f'--library-path {libraries}:{root}/usr/lib/aarch64-linux-gnu {program} "$@"\n')
    wrapper.chmod(0o755)
    return str(wrapper)
