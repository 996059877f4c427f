import importlib
import signal
import sys
import tempfile
from pathlib import Path

from lab.demo import heading

for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, lambda number, _: sys.exit(128 + number))

with tempfile.TemporaryDirectory(prefix="muster-demo-") as directory:
    importlib.import_module(f"lab.demo.{sys.argv[1]}").main(Path(directory))
heading("Done. Everything that was started has been stopped and removed.")
