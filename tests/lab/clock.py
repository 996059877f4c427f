"""A lab's time, which may run slower than the host's.

Emulated guests that share too few cores miss each other's heartbeats. Slowed down, they seem faster to themselves.
"""

import glob
import os
import platform
import re
import time
from pathlib import Path


class Clock:
    def __init__(self, slowdown):
        self.slowdown = slowdown
        self._began = time.time()

    def now(self):
        return self._began + (time.time() - self._began) / self.slowdown

    def environment(self):
        """For QEMU, whose timers and real-time clock follow the C library's."""
        if self.slowdown == 1:
            return None
        library, = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        start = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(self.now()))
        return {**os.environ, "TZ": "UTC", "LD_PRELOAD": library, "FAKETIME": f"@{start} x{1 / self.slowdown}",
                "NO_FAKE_STAT": "1", "FAKETIME_DISABLE_SHM": "1"}

    def kernel_options(self):
        """Guests count the host's TSC ticks. One that measures their rate on a busy host can be out by a factor
        of thirty, and then everything in it times out. On x86, Linux derives BogoMIPS from that rate."""
        bogomips = re.search(r"^bogomips\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        if platform.machine() != "x86_64" or not bogomips:
            return []
        return [f"tsc_early_khz={round(float(bogomips[1]) * 500 * self.slowdown)}", "tsc=reliable"]
