"""scripts/layers.py passes a sound tree, and names each kind of fault."""

import subprocess
import sys

import pytest

from lab.drivers import ROOT

SOUND = {
    "base/files.h": "",
    "base/files.c": '#include "base/files.h"\n\nint exists(const char *path) {\n    return access(path, 0);\n}\n',
    "roster/roster.h": '#include "base/files.h"\n',
    "roster/roster.c": 'int is_formed(void) {\n    return 1; /* no open() here */\n}\n',
    "roster/stamp.h": '#include "roster/roster.h"\n',
    "cluster/decide.c": '#include "roster/roster.h"\n\nint decide(Facts *facts) {\n    return is_formed();\n}\n',
}


def check(directory, changes):
    for name, text in {**SOUND, **changes}.items():
        (directory / "agent" / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / "agent" / name).write_text(text)
    return subprocess.run([sys.executable, ROOT / "scripts/layers.py", *(f"agent/{name}" for name in SOUND)],
                          cwd=directory, capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, {})
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


@pytest.mark.parametrize("changes, words", [
    ({"base/files.h": '#include "engine/ops.h"\n'}, "includes engine/ops.h, but may include only from base"),
    ({"roster/roster.c": '#include "roster/stamp.h"\n'}, "circle: roster/roster -> roster/stamp -> roster/roster"),
    ({"roster/roster.c": 'int is_formed(void) {\n    return exists("a");\n}\n'},
     "no I/O: decide, is_formed, exists, access"),
    ({"cluster/decide.c": "int decide(Facts *facts) {\n    return facts->ops->probe(facts);\n}\n"},
     "no I/O: decide, ->probe"),
], ids=["upwards", "circle", "helper", "table"])
def test_a_fault_is_named(tmp_path, changes, words):
    result = check(tmp_path, changes)
    assert result.returncode == 1 and words in result.stderr
