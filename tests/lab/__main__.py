"""Runs a command in a guest of a running lab.

Usage: PYTHONPATH=tests python3 -m lab GUEST-DIRECTORY COMMAND [ARGUMENT...]
"""

import json
import socket
import sys
from pathlib import Path

if len(sys.argv) < 3:
    sys.exit(__doc__)
guest = Path(sys.argv[1])
with socket.socket(socket.AF_UNIX) as door:
    door.connect(str(guest.parent / "door"))
    door.sendall(json.dumps([guest.name, *sys.argv[2:]]).encode() + b"\n")
    result = json.load(door.makefile())
sys.stdout.write(result["stdout"])
sys.stderr.write(result["stderr"])
sys.exit(result["status"])
