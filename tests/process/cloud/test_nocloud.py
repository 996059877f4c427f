"""User data on a plain VM: seed drives made by the real tools, read by the real agent."""

import gzip
import json
import random
import subprocess
from pathlib import Path

import pytest

from lab.drivers import AGENT
from lab.clouds.seed import KINDS, make_seed, nocloud_seed
from lab.wait import until


class Machine:
    def __init__(self, directory, cloud):
        self.directory = directory
        self.cloud = cloud
        self.image = directory / "seed.img"
        self.boots = 0
        (directory / "etc").mkdir()
        self.configure(drive=self.image)

    def configure(self, drive):
        (self.directory / "etc/muster.conf").write_text(
            f"[Node]\nPlatform=none\n[Endpoints]\nMetadata={self.cloud.url}\nDrive={drive or ''}\n")

    def document(self, target="seeded"):
        return f"#muster\n[Signal]\nType=webhook\nURL={self.cloud.webhook_url(target)}\n"

    def boot(self, wrapper=(), **environment):
        """Runs until the config step has ended, and gives its record and the user data that it took."""
        self.boots += 1
        runtime = self.directory / f"run{self.boots}"
        environment |= {"CONFIGURATION_DIRECTORY": self.directory / "etc", "RUNTIME_DIRECTORY": runtime,
                        "STATE_DIRECTORY": self.directory / "state", "PATH": "/usr/bin:/bin"}

        def ended():
            status = subprocess.run([AGENT, "status", "--json"], env=environment, capture_output=True, check=False)
            step = json.loads(status.stdout)["steps"][0]
            return step if step["state"] in ("done", "failed") else None

        with subprocess.Popen([*wrapper, AGENT, "run"], env=environment) as process:
            try:
                step = until(ended, "the config step", longest_pause=0.1)
            finally:
                process.terminate()
        return step, (runtime / "sources").read_bytes().partition(b" user-data\n")[2].decode()


@pytest.fixture
def machine(tmp_path, cloud):
    return Machine(tmp_path, cloud)


def comments(size):
    chance = random.Random(size)
    return "".join(f"# {chance.getrandbits(240):060x}\n" for _ in range(size // 63))


@pytest.mark.parametrize("kind", KINDS)
def test_user_data_is_read_byte_for_byte_from_every_kind_of_drive(machine, kind):
    """The other files spread the directory over several sectors and clusters."""
    document = machine.document() + comments(40_000)
    others = {f"a file with a long name, number {number}": "x" * number for number in range(60)}
    make_seed(machine.image, {**others, "user-data.bak": "#muster\nwrong", "user-data": document}, kind)
    step, taken = machine.boot()
    assert (step["state"], taken) == ("done", document)


def test_a_file_in_scattered_clusters_is_put_together(machine, tmp_path):
    document = machine.document() + comments(9_000)
    make_seed(machine.image, {f"f{number}": "x" * 600 for number in range(10)}, "fat12")
    (tmp_path / "user-data").write_text(document)
    subprocess.run(["mdel", "-i", machine.image, "::f1", "::f4", "::f7"], check=True)
    subprocess.run(["mcopy", "-i", machine.image, tmp_path / "user-data", "::"], check=True)
    assert subprocess.check_output(["mshowfat", "-i", machine.image, "::user-data"]).count(b"<") > 2
    assert machine.boot()[1] == document


def test_the_seed_outranks_the_credential(machine, tmp_path):
    (tmp_path / "muster.conf").write_text("[Node]\nId=from-credential\nTimeout=1h\n")
    nocloud_seed(machine.image, gzip.compress(machine.document().encode() + b"[Node]\nId=from-seed\n"))
    step, _ = machine.boot(CREDENTIALS_DIRECTORY=tmp_path)
    assert step["detail"].startswith("node from-seed on platform none")
    assert f"{tmp_path}/muster.conf, user-data" in step["detail"]


@pytest.mark.parametrize("files", [{"user-data": "#cloud-config\nruncmd: []\n"}, {"user-data": ""}, {"other": "x"}])
@pytest.mark.parametrize("kind", ["proxmox", "fat12"])
def test_a_seed_with_nothing_for_muster_leaves_it_unconfigured(machine, files, kind):
    make_seed(machine.image, files, kind)
    assert machine.boot()[0]["detail"] == "unconfigured"


@pytest.mark.parametrize("kind", ["cloud-localds", "fat16"])
def test_a_drive_that_is_cut_short_is_a_failure(machine, kind):
    image = nocloud_seed(machine.image, machine.document() + comments(60_000) + "# end\n", kind).read_bytes()
    machine.image.write_bytes(image[:image.index(b"# end\n")])
    step, taken = machine.boot()
    assert (step["state"], taken) == ("failed", "") and "it is cut short" in step["detail"]


@pytest.mark.parametrize("files, kind, label, cause", [
    ({"real": "#muster\n", "user-data": Path("real")}, "xorriso", "cidata", "make it a plain file"),
    ({"user-data/x": "#muster\n"}, "fat12", "cidata", "make it a plain file"),
    ({"user-data": "#" * (2**20 + 1)}, "joliet", "cidata", "larger than the limit of 1024 KiB"),
    ({"user-data": "#" * (2**20 + 1)}, "fat12", "cidata", "larger than the limit of 1024 KiB"),
    ({"user-data": "#muster\n"}, "joliet", "CDROM", "its label is not cidata"),
])
def test_an_unusable_seed_is_a_failure_that_names_its_cause(machine, files, kind, label, cause):
    make_seed(machine.image, files, kind, label)
    step, _ = machine.boot()
    assert step["state"] == "failed" and f"user-data on {machine.image}: " in step["detail"]
    assert cause in step["detail"]


def with_var_lib(directory):
    """In a mount namespace of its own, and without udev's records, so that no drive of this machine counts."""
    script = 'mount --bind "$0" /var/lib && { [ ! -d /run/udev ] || mount -t tmpfs none /run/udev; } && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, directory]


def test_seed_directories_come_before_the_saved_copy_and_outlast_their_removal(machine, tmp_path):
    places = ["seed/nocloud/user-data", "seed/nocloud-net/user-data", "instance/user-data.txt"]
    paths = [tmp_path / "lib/cloud" / place for place in places]
    wrapper = with_var_lib(tmp_path / "lib")
    machine.configure(drive=None)
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        path.write_text(machine.document(f"place{number}"))

    for number, path in enumerate(paths):
        assert machine.boot(wrapper)[1] == machine.document(f"place{number}")
        path.unlink()
    assert machine.boot(wrapper)[1] == machine.document("place2")

    paths[0].write_text("#cloud-config\n")
    assert machine.boot(wrapper)[0]["detail"] == "unconfigured"
    paths[0].unlink()
    assert machine.boot(wrapper)[0]["detail"] == "unconfigured"


@pytest.mark.parametrize("record, found", [
    ("ID_FS_TYPE=iso9660 ID_FS_LABEL=cidata", True),
    ("ID_FS_TYPE=iso9660 ID_FS_LABEL=CIDATA", True),
    ("ID_FS_TYPE=iso9660 ID_FS_LABEL=config-2", False),
    ("ID_FS_TYPE=ext4 ID_FS_LABEL=cidata", False),
])
def test_the_drive_is_found_by_udevs_record_of_it(machine, tmp_path, record, found):
    """In a mount namespace of its own, the seed image has the name of some block device, and is all of /dev."""
    device = min(Path("/sys/class/block").iterdir())
    for directory in ("root/dev", "root/run/udev/data", "root/lib"):
        (tmp_path / directory).mkdir(parents=True)
    nocloud_seed(tmp_path / "root/dev" / device.name, machine.document())
    (tmp_path / "root/run/udev/data" / f"b{(device / 'dev').read_text().strip()}").write_text(
        "".join(f"E:{each}\n" for each in record.split()))
    script = ('mount --bind "$0/lib" /var/lib && mount --bind "$0/run" /run && mount --bind "$0/dev" /dev '
              '&& exec "$@"')
    machine.configure(drive=None)
    step, taken = machine.boot(["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "root"])
    assert (step["state"], taken) == ("done", machine.document() if found else "")
