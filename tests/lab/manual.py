"""Following the manual's commands, on local nodes or on guests."""

import contextlib
import re
import subprocess
import textwrap

from lab.drivers import ROOT

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def sections(page):
    """{heading: text}"""
    parts = re.split(r"^## (.*)\n", page.read_text(), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def is_in_manual(reference):
    """Whether PAGE or PAGE#ANCHOR leads somewhere."""
    path, _, anchor = reference.partition("#")
    page = ROOT / "docs" / path
    return page.is_file() and (not anchor or anchor in anchors(page))


def numbered_commands(text):
    """{the step's number: its shell commands}"""
    parts = re.split(r"^(\d+)\. ", text, flags=re.M)
    return {int(number): textwrap.dedent(code) for number, step in zip(parts[1::2], parts[2::2])
            for language, code in FENCE.findall(step) if language == "sh"}


@contextlib.contextmanager
def runbook(name, heading, folder="runbooks"):
    """Gives step(number, machine, ...), which calls the machine's follow(). No step with commands may be left out."""
    commands = numbered_commands(sections(ROOT / f"docs/{folder}/{name}.md")[heading])
    left = set(commands)

    def step(number, machine, **options):
        left.discard(number)
        return machine.follow(commands[number], **options)

    yield step
    assert not left, f"steps {left} of {heading!r} were not followed"


def persist(attempt, wait, status=0, shows="", hides=None):
    """Repeats an attempt, as an operator would during an election, until it ends as the runbook says."""
    results = []

    def fits():
        results.append(result := attempt())
        return (status in (None, result.returncode) and re.search(shows, result.stdout, re.M)
                and not (hides and re.search(hides, result.stdout, re.M)))

    try:
        wait(fits)
    except TimeoutError as error:
        raise AssertionError(f"{results[-1].args} gave {results[-1].returncode}:\n{results[-1].stdout}") from error
    return results[-1].stdout


def bash(script, **options):
    return subprocess.run(["bash", "-ec", script], text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          check=False, **options)
