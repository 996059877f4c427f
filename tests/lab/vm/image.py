"""Guest images: a cached Debian base, and a thin layer on it with the package and a test's files."""

import contextlib
import dataclasses
import fcntl
import functools
import hashlib
import io
import os
import platform
import shutil
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from lab.vm.network import SERVICE_URL

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster"
ROOT_PARTITION = "PARTUUID=6c616221-01"
UNUSED_LAYER_LIFE = 24 * 3600
BLOCK = 1 << 16

# In every image, so that no guest ever addresses a real cloud.
ENDPOINTS = {"/etc/muster/muster.conf.d/00-lab.conf": "[Endpoints]\n" + "".join(
    f"{key}={SERVICE_URL}\n" for key in ("Metadata", "S3", "EC2", "CloudFormation", "AutoScaling", "GCE", "GCS",
                                         "ARM", "Blob", "WireServer"))}

COMMON_PACKAGES = """
    systemd systemd-sysv udev dbus kmod iproute2 iptables procps curl ca-certificates e2fsprogs xfsprogs
    dmsetup fdisk busybox-static docker.io etcd-server etcd-client linux-image-cloud-amd64 tiny-initramfs
    libcurl4 libjson-c5 libexpat1 zlib1g lvm2 mdadm
""".split()
PACKAGES = {"bookworm": COMMON_PACKAGES, "trixie": COMMON_PACKAGES + ["docker-cli"]}


@dataclasses.dataclass(frozen=True)
class Image:
    kernel: Path
    disk: Path


def default_suite():
    """Debian 12, unless this machine's C library is too new for its programs to run there."""
    glibc = tuple(int(part) for part in platform.libc_ver()[1].split(".")[:2])
    return os.environ.get("MUSTER_LAB_SUITE") or ("bookworm" if glibc <= (2, 36) else "trixie")


def call(*argv, root=False):
    if root and os.geteuid() != 0:
        argv = ("sudo", "--preserve-env=MUSTER_LAB_MIRROR,http_proxy", *argv)
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, argv))} gave {done.returncode}:\n{done.stdout[-6000:]}")
    return done.stdout


def digest(*parts):
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


def cached(directory, fill):
    """Has fill(scratch) make the directory, once, however many processes ask for it at the same time."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
                made = Path(scratch, "made")
                made.mkdir()
                fill(made)
                made.rename(directory)
        directory.touch()
    return directory


def base(suite):
    packages = ",".join(PACKAGES[suite])
    key = digest(packages.encode(), (HERE / "build-base").read_bytes())
    owner = f"{os.getuid()}:{os.getgid()}"
    return cached(CACHE / "base" / f"{suite}-{key}",
                  lambda out: call(HERE / "build-base", suite, packages, out, owner, root=True))


def bake_online(disk, script, **inputs):
    """Runs a script in a chroot of the disk, with what it takes to reach Debian's mirror from there."""
    with tempfile.TemporaryDirectory() as work:
        shutil.copy(script, work)
        shutil.copy("/etc/resolv.conf", work)
        for name, content in {"proxy": os.environ.get("http_proxy", ""), **inputs}.items():
            Path(work, name).write_text(content)
        call("unshare", "--mount", HERE / "bake", disk, work, script.name, root=True)


def base_with(suite, packages):
    """A copy of the base with more packages, which takes far less time than a base of its own."""
    below = base(suite)
    script, names = HERE / "add-packages", " ".join(packages)

    def fill(out):
        call("cp", "--reflink=auto", below / "disk.img", below / "kernel", out)
        bake_online(out / "disk.img", script, packages=names)

    return cached(below.with_name(f"{below.name}-{digest(names.encode(), script.read_bytes())}"), fill)


def with_programs(below, programs):
    """A copy of a base with large programs in /usr/local/bin, so that no layer has to carry them."""
    def fill(out):
        call("cp", "--reflink=auto", below / "disk.img", below / "kernel", out)
        for program in programs:
            call("debugfs", "-w", "-R", f'write "{program}" /usr/local/bin/{program.name}',
                 f"{out}/disk.img?offset={1 << 20}")

    key = digest(*(f"{program} {program.stat().st_size}".encode() for program in programs))
    return cached(below.with_name(f"{below.name}-{key}"), fill)


@functools.cache
def package():
    """The .deb of this checkout, built if it is out of date; or the one that $MUSTER_DEB names."""
    return Path(os.environ.get("MUSTER_DEB") or call(CHECKOUT / "packaging/build-deb").splitlines()[-1])


def archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for path, content in sorted(files.items()):
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size = len(data)
            entry.mode = 0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o644
            tar.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def write_difference(old, new, layer):
    """Makes a qcow2 layer on `old` that reads as `new`. `qemu-img rebase` takes five times as long."""
    writes = []
    with open(old, "rb", 0) as before, open(new, "rb", 0) as after:
        for offset in range(0, new.stat().st_size, BLOCK):
            if (block := after.read(BLOCK)) != before.read(BLOCK):
                piece = new.with_name(str(offset))
                piece.write_bytes(block)
                writes += ["-c", f"write -s {piece.name} {offset} {BLOCK}"]
    call("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", old, layer)
    call("env", "--chdir", new.parent, "qemu-io", "--cache=unsafe", *writes, layer)


def forget_unused_layers():
    for layer in (CACHE / "layers").glob("*/"):
        with contextlib.suppress(FileNotFoundError):
            if layer.is_dir() and time.time() - layer.stat().st_mtime > UNUSED_LAYER_LIFE:
                shutil.rmtree(layer)
                Path(f"{layer}.lock").unlink()


def build(files=None, enable=(), suite=None, install=True, packages=(), programs=()):
    """An image with muster installed by dpkg, the files ({path: text or bytes}) added, and units enabled."""
    suite = suite or default_suite()
    below = base_with(suite, packages) if packages else base(suite)
    below = with_programs(below, programs) if programs else below
    inputs = {path.name: path.read_bytes() for path in sorted((HERE / "guest").iterdir())}
    inputs["files.tar"] = archive({**ENDPOINTS, **(files or {})})
    inputs["enable"] = "\n".join(enable).encode()
    if install:
        inputs["muster.deb"] = package().read_bytes()

    def fill(out):
        work, raw, layer = out.parent / "inputs", out.parent / "disk.img", out / "disk.qcow2"
        work.mkdir()
        for name, content in inputs.items():
            (work / name).write_bytes(content)
            (work / name).chmod(0o755)
        call("cc", "-O2", "-D_GNU_SOURCE", "-static", "-s", "-o", work / "lab-agent", work / "lab-agent.c")
        call("cp", "--reflink=auto", below / "disk.img", raw)
        call("unshare", "--mount", HERE / "bake", raw, work, "prepare", "customize", root=True)
        write_difference(below / "disk.img", raw, layer)

    forget_unused_layers()
    key = digest(below.name.encode(), (HERE / "bake").read_bytes(), *inputs.values())
    return Image(below / "kernel", cached(CACHE / "layers" / key, fill) / "disk.qcow2")
