"""Boots for the benchmarks. Each figure is read from the guest once it has booted, so asking costs the boot nothing."""

from lab.vm import image
from lab.wait import until

DISK = "/dev/disk/by-id/virtio-data"
UNITS = "/etc/systemd/system"
WANTED = "[Install]\nWantedBy=multi-user.target\n"


def build(after, files, enable=(), **options):
    """An image that says on its console when it has booted, and the unit `after` has started."""
    marker = f"""[Unit]
DefaultDependencies=no
After=multi-user.target {after}
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=echo booted
StandardOutput=file:/dev/console
{WANTED}"""
    return image.build({f"{UNITS}/marker.service": marker, **files}, ["marker.service", *enable], **options)


def boot(guest):
    (guest.directory / "console.log").write_text("")
    guest.start()
    until(lambda: "booted" in guest.console(), "the boot", longest_pause=0.2)
    return guest


def seconds(guest, unit, moment):
    return int(until(lambda: guest.unit(unit, f"{moment}TimestampMonotonic").lstrip("0"), unit)) / 1e6
