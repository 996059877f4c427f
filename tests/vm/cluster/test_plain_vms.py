"""Machines that no cloud knows: seed drives, credentials, and an image that has cloud-init."""

import json

import pytest

from lab.vm.etcd_guests import IMAGE_FILES, members, peer_urls
from lab.vm.image import CHECKOUT
from lab.vm.inspection import assert_clean_boot, serial_under, wait_settled, wait_status
from lab.clouds.seed import nocloud_seed

pytestmark = pytest.mark.long

EXAMPLE = CHECKOUT / "packaging/plain/etcd.yaml"

# Only the modules that the example needs, since each costs seconds under emulation.
CLOUD_INIT_FILES = {"/etc/cloud/cloud.cfg.d/99-lab.cfg": """\
datasource_list: [NoCloud, None]
network: {config: disabled}
cloud_init_modules: [write-files]
cloud_config_modules: [runcmd]
cloud_final_modules: [scripts-user]
"""}


def seed_cd(lab, user_data):
    disk = lab.disk("seed", bus="scsi", driver="scsi-cd")
    nocloud_seed(disk.path, user_data, "proxmox")
    return disk


def seed_disk(lab, user_data):
    disk = lab.disk("seed", bus="virtio")
    nocloud_seed(disk.path, user_data, "fat12")
    return disk


def test_etcd_comes_up_from_seed_drives_with_no_store(make_lab):
    lab = make_lab(IMAGE_FILES, slowdown=2)
    founder, joiner = guests = [lab.guest(disks=[lab.disk("data")]) for _ in range(2)]
    user_data = (f"#muster\r\n[Cluster]\r\nType=etcd\r\nName=prod\r\nSize=2\r\nStore=none\r\n"
                 f"Peers={founder.address} {joiner.address}\r\nFounder={founder.address}\r\n"
                 "[Volume data]\r\nDevice=serial:data\r\nWhere=/var/lib/etcd\r\n")
    cd = seed_cd(lab, user_data)
    founder.attach(cd)
    joiner.attach(seed_disk(lab, user_data))
    for guest in guests:
        guest.start()
    wait_settled(founder)
    assert_clean_boot(founder)
    wait_status(joiner, "muster secrets export")

    joiner.credentials["muster.secrets"] = founder.out("muster", "secrets", "export")
    joiner.power_cut()
    wait_settled(joiner.start())
    before = members(joiner)
    assert set(before) == peer_urls(guests)
    assert json.loads(joiner.out("muster", "status", "--json"))["node"] == joiner.uuid

    founder.shutdown()
    founder.detach(cd)
    wait_settled(founder.start())
    assert members(founder) == before


def sent(guest):
    """Counts what the kernel has sent or tried to, to any address."""
    lines = [line.split() for line in guest.read("/proc/net/snmp").splitlines()]
    counters = {(names[0], name): int(value) for names, values in zip(lines[::2], lines[1::2])
                for name, value in zip(names[1:], values[1:])}
    return counters["Ip:", "OutRequests"] + counters["Ip:", "OutNoRoutes"] + counters["Tcp:", "ActiveOpens"]


def test_an_unknown_machine_sends_nothing_anywhere(make_lab):
    lab = make_lab()
    guest = lab.guest(disks=[lab.disk("data")], dmi={"sys_vendor": "Hetzner", "product_name": "vServer"},
                      credentials={"muster.conf": "[Volume data]\nDevice=serial:data\nWhere=/srv/data\n"})
    wait_settled(guest.start())
    assert serial_under(guest, "/srv/data") == "data"
    for verb in ("up", "plan", "check"):
        guest.run("muster", verb)
    assert sent(guest) == 0

    guest.run("curl", "--silent", "http://127.0.0.1:9", check=False)
    assert sent(guest) > 0


def test_the_example_runs_beside_cloud_init_and_its_script_may_wait_for_muster(make_lab):
    lab = make_lab({**IMAGE_FILES, **CLOUD_INIT_FILES}, packages=["cloud-init"], slowdown=2)
    guest = lab.guest(disks=[lab.disk("data")])
    user_data = EXAMPLE.read_text().replace(" 10.0.0.12 10.0.0.13", "").replace("10.0.0.11", guest.address)

    # The script changes the configuration, so that muster up has units to stop and start.
    guest.attach(seed_cd(lab, user_data + """\
  - [sh, -c, "printf '[Node]\\\\nTimeout=1h\\\\n' >/etc/muster/muster.conf"]
  - [sh, -c, "muster up && muster status --wait && systemctl start muster-ready.target && touch /run/waited"]
"""))
    guest.start().wait_active("cloud-init.target")
    wait_settled(guest)
    assert_clean_boot(guest)
    assert json.loads(guest.read("/run/cloud-init/result.json"))["v1"]["errors"] == []
    assert guest.succeeds("test", "-e", "/run/waited")
    assert set(members(guest)) == peer_urls([guest]) and serial_under(guest, "/var/lib/etcd") == "data"

    # Its very first reading already had the file that cloud-init wrote.
    readings = guest.journal("--unit=muster-config.service", "--identifier=muster")
    assert "unconfigured" not in readings and "50-cluster.conf" in readings
