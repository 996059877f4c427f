"""Questions that tests ask about a guest."""

from lab.wait import until


def serial_under(guest, path):
    """The serial number of the disk that holds the path."""
    device = guest.out("findmnt", "--noheadings", "--output=SOURCE", "--target", path)
    return guest.out("lsblk", "--noheadings", "--nodeps", "--output=SERIAL", device)


def files_beneath(guest, mount_point):
    """What the root disk has in a directory, even if a mount hides it."""
    guest.run("mount", "--mkdir", "--bind", "--make-private", "/", "/run/bare-root")
    try:
        return guest.out("find", "/run/bare-root", "-xdev", "-maxdepth", "5",
                         "-path", f"/run/bare-root{mount_point}/*").splitlines()
    finally:
        guest.run("umount", "/run/bare-root")


def status(guest):
    """The result of `muster status`, whatever its exit status."""
    return guest.run("muster", "status", check=False)


def wait_status(guest, text):
    """Waits until `muster status` says something, and returns that result."""
    return until(lambda: text in (result := status(guest)).stdout and result,
                 f"muster status on {guest.name} to say {text!r}", longest_pause=3)


def wait_settled(guest):
    """Waits until muster has succeeded and systemd has no job left."""
    guest.wait_booted()
    guest.run("muster", "status", "--wait")
    until(lambda: not guest.out("systemctl", "list-jobs", "--no-legend"), f"the jobs of {guest.name} to end")


def assert_clean_boot(guest):
    assert guest.failed_units() == []
    messages = guest.journal("--boot", "_PID=1")
    assert "Reached target multi-user.target" in messages
    for trouble in ("ordering cycle", "Failed with result", "Dependency failed", "Unknown key", "ignoring:"):
        assert trouble not in messages


def invocations(guest, *units):
    """One id for each unit, which changes whenever the unit is started."""
    ids = guest.out("systemctl", "show", "--value", "--property=InvocationID", *units).split()
    assert len(ids) == len(units), f"not all of {units} have run"
    return ids


def has_started(guest, unit):
    return guest.unit(unit, "InactiveExitTimestampMonotonic") != "0"


def assert_in_order(text, *parts):
    """Each part is in the text, and first appears after the one before it."""
    missing = [part for part in parts if part not in text]
    assert not missing, f"{missing} not in:\n{text}"
    assert sorted(parts, key=text.index) == list(parts)
