"""A stand-in for the sites of the engines' makers, as {path: content} for an image."""

import gzip
import hashlib
import shutil
import subprocess
from email.utils import formatdate
from pathlib import Path

from lab.vm.image import archive, call

MIRROR = "/srv/mirror"


def etcd_version():
    return call("etcd", "--version").split()[2]


def etcd_release():
    """Of the etcd on the path."""
    name, home = f"etcd-v{etcd_version()}-linux-amd64", Path(shutil.which("etcd")).parent
    programs = {f"{name}/{path.name}": path.read_bytes() for path in home.glob("etcd*")}
    tarball = gzip.compress(archive({**programs, f"{name}/README.md": ""}), compresslevel=1, mtime=0)
    release = f"{MIRROR}/github.com/etcd-io/etcd/releases/download/v{etcd_version()}"
    sums = f"{'0' * 64}  etcd-darwin.zip\n{hashlib.sha256(tarball).hexdigest()}  {name}.tar.gz\n"
    return {f"{release}/{name}.tar.gz": tarball, f"{release}/SHA256SUMS": sums}


def empty_package(directory, name, version):
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: lab\nDescription: empty\n"
    (directory / "tree/DEBIAN").mkdir(parents=True, exist_ok=True)
    (directory / "tree/DEBIAN/control").write_text(control)
    call("dpkg-deb", "--build", directory / "tree", directory / "empty.deb")
    return control, (directory / "empty.deb").read_bytes()


def repositories(directory, suite):
    """Signed as the makers' are, but with empty packages."""
    def gpg(*arguments, text=""):
        return subprocess.run(["gpg", f"--homedir={directory}", "--batch", "--armor", *arguments], input=text,
                              text=True, capture_output=True, check=True).stdout

    def repository(site, key, top, index, *packages):
        files, listing = {key: gpg("--export")}, ""
        for name, version in packages:
            path = f"pool/{name}_{version}.deb"
            control, files[path] = empty_package(directory, name, version)
            listing += (f"{control}Filename: {path}\nSize: {len(files[path])}\n"
                        f"SHA256: {hashlib.sha256(files[path]).hexdigest()}\n\n")
        release = (f"Date: {formatdate(0, usegmt=True)}\n"
                   f"SHA256:\n {hashlib.sha256(listing.encode()).hexdigest()} {len(listing)} {index}\n")
        files |= {top + index: listing, top + "InRelease": gpg("--clearsign", text=release)}
        return {f"{MIRROR}/{site}/{path}": content for path, content in files.items()}

    gpg("--passphrase=", "--quick-generate-key", "lab", "ed25519")
    try:
        return {
            **repository("apt.releases.hashicorp.com", "gpg", f"dists/{suite}/", "main/binary-amd64/Packages",
                         ("nomad", "1.11.3-1"), ("nomad", "2.0.5-1")),
            **repository("download.docker.com/linux/debian", "gpg", f"dists/{suite}/", "stable/binary-amd64/Packages",
                         ("containerd.io", "2.1.5-1")),
            **repository("pkgs.k8s.io/core:/stable:/v1.34/deb", "Release.key", "", "Packages",
                         *((name, "1.34.3-1.1") for name in ("kubeadm", "kubelet", "kubectl"))),
        }
    finally:
        call("gpgconf", f"--homedir={directory}", "--kill", "gpg-agent")
