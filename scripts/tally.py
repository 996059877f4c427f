"""Adds up the results that scripts/test left in a directory. Fails unless some passed and none failed."""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Iterator
from xml.etree import ElementTree

CMOCKA_OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


def meson_outcomes(log: Path) -> Iterator[str]:
    """One for each cmocka case, and one for a program whose own result its cases do not explain."""
    for line in log.read_text().splitlines():
        program = json.loads(line)
        verdicts = set(re.findall(r"^\[ *(OK|FAILED|SKIPPED) *\] ([A-Za-z_]\w*)$", program["stdout"], re.M))
        cases = [CMOCKA_OUTCOMES[verdict] for verdict, _ in verdicts]
        whole = {"OK": "passed", "SKIP": "skipped"}.get(program["result"], "failed")
        yield from cases
        if whole not in cases:
            yield whole


def pytest_outcomes(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        marks = {child.tag for child in case}
        yield "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"


def main(directory: Path) -> int:
    counts: Counter[str] = Counter()
    for log in directory.glob("*.json"):
        counts.update(meson_outcomes(log))
    for report in directory.glob("*.xml"):
        counts.update(pytest_outcomes(report))
    if os.environ.get("CI") == "true":
        counts["failed"] += counts.pop("skipped", 0)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
