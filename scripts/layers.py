"""Checks the includes of the C files named: they point down the layers, and decisions reach no I/O."""

import re
import sys
from pathlib import Path
from typing import Iterator

AGENT = Path("agent")
LAYERS = [
    "cli", "steps", "volume", "maintenance", "cluster", "engine", "roster", "pki", "signal", "store", "cloud", "node",
    "config", "io", "base",
]


def includes(file: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*"([^"]+)"', line):
            yield number, match[1]


def route_to_io(header: str, seen: set[str]) -> list[str]:
    """The chain of headers by which this one brings in io/, if it does."""
    if header.startswith("io/"):
        return [header]
    if header not in seen and (AGENT / header).exists():
        seen.add(header)
        for _, inner in includes(AGENT / header):
            if route := route_to_io(inner, seen):
                return [header, *route]
    return []


def faults(file: Path) -> Iterator[str]:
    parts = file.relative_to(AGENT).parts
    if len(parts) > 1 and parts[0] not in LAYERS:
        yield f"{file}: {parts[0]}/ is not among the layers in {__file__}"
        return
    allowed = LAYERS[LAYERS.index(parts[0]):] if len(parts) > 1 else LAYERS
    for number, header in includes(file):
        if ".." in header or header.split("/")[0] not in allowed:
            yield f"{file}:{number}: includes {header}, but may include only from {', '.join(allowed)}"
        elif "decide" in file.name and (route := route_to_io(header, set())):
            yield f"{file}:{number}: a decision must not depend on I/O: {' -> '.join(route)}"


if __name__ == "__main__":
    files = [Path(name) for name in sys.argv[1:] if Path(name).is_relative_to(AGENT)]
    sys.exit("\n".join(fault for file in files for fault in faults(file)) or 0)
