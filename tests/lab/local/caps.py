"""The caps on memory and processor time under which the limits in docs/reference/formats.md are tried."""

import subprocess

from lab.drivers import AGENT

KIB, MIB = 1 << 10, 1 << 20


def caps(memory):
    """Processor seconds, which a busy machine does not use up. Going beyond either cap ends muster with a signal."""
    return ["prlimit", f"--data={memory}", "--cpu=10"]


CAPS = caps(96 * MIB)
LARGE_CAPS = caps(512 * MIB)  # for the JSON replies that may be larger than 1 MiB


def run_capped(directory, *arguments, under=CAPS, stdin=""):
    """The exit status, and all that muster said."""
    environment = {f"{name.upper()}_DIRECTORY": directory / name for name in ("configuration", "runtime", "state")}
    done = subprocess.run([*under, AGENT, *arguments], env=environment, input=stdin.encode(), capture_output=True,
                          timeout=600)
    return done.returncode, (done.stdout + done.stderr).decode()


def heaviest(frame, size):
    """JSON of this size that takes as much memory as the limits allow. `frame` has %s for the items of an array.

    Empty objects cost the most for their text, then numbers; one string takes up what is left.
    """
    room, values = size - len(frame), 1_000_000 - 100  # the frame's are fewer than 100
    objects = min(10_000 + size // 16 - 20, values // 5)
    numbers = min((room - 3 * objects) // 2, values - 5 * objects)
    return frame % (("{}," * objects + "0," * numbers + '"').ljust(room + 1, "x") + '"')
