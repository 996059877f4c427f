"""Checks the C files named: includes point down the layers, modules form no circle, and decisions reach no I/O.

A module is a .c with its .h. A decision is a function with "decide" in its path or in that of its folder.
"""

import re
import sys
from pathlib import Path
from typing import Callable, Iterable, Iterator

AGENT = Path("agent")
LAYERS = [
    "cli", "steps", "volume", "maintenance", "cluster", "engine", "roster", "pki", "signal", "store", "cloud", "node",
    "config", "io", "base",
]
# Where I/O, time and chance enter: the C library's calls, other libraries' prefixes, and any table of operations.
IMPURE = re.compile(r"""
    f?open(at|dir)?|p?read|p?write|[fl]?stat(at|x|v?fs)?|access|ioctl|p?poll|socket|connect|fork|kill|getenv|syscall
    |rename(at2?)?|unlink(at)?|mkdir(at)?|readlink|v?[fd]?printf|f?puts|time|clock_gettime|getrandom|RAND_\w+
    |(curl|sd|blkid|mnt|udev)_\w+|->\w+""", re.X)
ABORTS = {"must"}  # prints only as the process ends


def includes(file: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*"([^"]+)"', line):
            yield number, match[1]


def route(start: str, onward: Callable[[str], Iterable[str]], is_goal: Callable[[str], object]) -> list[str]:
    """The shortest chain from `start` to a goal, or an empty one."""
    chains = [[start]]
    seen: set[str] = set()
    for chain in chains:
        for step in sorted(set(onward(chain[-1])) - seen):
            if is_goal(step):
                return [*chain, step]
            seen.add(step)
            chains.append([*chain, step])
    return []


def module_of(file: Path) -> str:
    return str(file.relative_to(AGENT).with_suffix(""))


def circles(files: list[Path]) -> Iterator[str]:
    uses: dict[str, set[str]] = {}
    for file in AGENT.rglob("*.[ch]"):
        own = module_of(file)
        uses.setdefault(own, set()).update({module_of(AGENT / header) for _, header in includes(file)} - {own})
    named: set[str] = set()
    for module in sorted({module_of(file) for file in files}):
        if module not in named and (chain := route(module, lambda each: uses.get(each, ()), module.__eq__)):
            named.update(chain)
            yield f"{AGENT / module}: modules form a circle: {' -> '.join(chain)}"


def functions(file: Path) -> dict[str, set[str]]:
    """What each function calls. It relies on the layout that clang-format gives."""
    code = re.sub(r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", "", file.read_text(), flags=re.S)
    found = re.findall(r"^\w[^;{}=\n]*?(\w+)\([^;{}()]*(?:\([^;{}]*)?\) \{\n(.*?)^\}", code, re.M | re.S)
    return {name: set(re.findall(r"((?:->)?\w+)\(", body)) for name, body in found}


def impure_decisions(files: list[Path]) -> Iterator[str]:
    defined = {file: functions(file) for file in AGENT.rglob("*.[ch]")}
    exported: dict[str, list[Path]] = {}
    for file, names in defined.items():
        private = re.findall(r"^static [^(;=]*?(\w+)\(", file.read_text(), re.M) if file.suffix == ".c" else []
        for name in names.keys() - private:
            exported.setdefault(name, []).append(file)

    def calls(function: str) -> Iterator[str]:
        """A function is FILE:NAME. A name means the one in the same file, else an exported one, else a library's."""
        file, name = function.split(":")
        for callee in defined[Path(file)][name] - ABORTS if file else ():
            homes = [Path(file)] if callee in defined[Path(file)] else exported.get(callee, [])
            yield from [f"{home}:{callee}" for home in homes] or [f":{callee}"]

    for file in (file for file in files if "decide" in str(file) or file.parent.name == "decide"):
        for name in defined[file]:
            if chain := route(f"{file}:{name}", calls, lambda step: step[0] == ":" and IMPURE.fullmatch(step[1:])):
                yield f"{file}: a decision must do no I/O: {', '.join(step.split(':')[1] for step in chain)}"


def faults(file: Path) -> Iterator[str]:
    parts = file.relative_to(AGENT).parts
    if len(parts) > 1 and parts[0] not in LAYERS:
        yield f"{file}: {parts[0]}/ is not among the layers in {__file__}"
        return
    allowed = LAYERS[LAYERS.index(parts[0]):] if len(parts) > 1 else LAYERS
    for number, header in includes(file):
        if ".." in header or header.split("/")[0] not in allowed:
            yield f"{file}:{number}: includes {header}, but may include only from {', '.join(allowed)}"


if __name__ == "__main__":
    files = [Path(name) for name in sys.argv[1:] if Path(name).is_relative_to(AGENT)]
    misplaced = [fault for file in files for fault in faults(file)]
    sys.exit("\n".join([*misplaced, *circles(files), *impure_decisions(files)]) or 0)
