"""The manual, the man pages, the journal catalog and the completion, against the program and its source."""

import functools
import json
import re
import shlex
import subprocess
import textwrap

import pytest
import yaml

from lab.drivers import AGENT, ROOT
from lab.manual import FENCE, anchors, is_in_manual

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("packaging/man/*.md")])
CATALOG = ROOT / "units/muster.catalog"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run(*argv, **options):
    return subprocess.run(argv, text=True, capture_output=True, timeout=120, **options)


def examples(page, *languages):
    return [textwrap.dedent(text) for language, text in FENCE.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCE.sub("", page.read_text())


@functools.cache
def verbs():
    return re.findall(r"^  ([a-z-]+) ", run(AGENT, "--help").stdout, re.M)


@functools.cache
def options_of(verb):
    usage = run(AGENT, verb, "--help")
    assert usage.returncode == 0, usage.stderr
    return re.findall(r"^  (--[\w-]+)", usage.stdout, re.M)


def keys():
    found = []
    for source in (path.read_text() for path in ROOT.glob("agent/**/*.c")):
        rows = re.findall(r'KEY\((\w+)Config,\s*"(\w+)"(?:.*\.section = "(\w+)")?', source)
        assert len(rows) == source.count("    KEY(")
        found += [(section or ("Endpoints" if f'"Endpoints", keys, sizeof({struct}Config)' in source else struct), key)
                  for struct, key, section in rows]
    assert len(found) > 50
    return found


def man_page(name):
    shown = run("mandoc", "-W", "warning", "-T", "ascii", "-O", "width=1000", AGENT.parents[1] / "packaging" / name)
    # The pages are undated, so that builds are reproducible.
    assert [line for line in shown.stderr.splitlines() if not re.search("missing date|see above", line)] == []
    text = re.sub(".\b", "", shown.stdout)
    assert not re.search(r"```|\]\(\w|\|---", text), "Markdown shows through"
    return text


def test_every_verb_and_option_is_in_the_man_page():
    text = man_page("muster.8")
    assert {"status", "clean"} < set(verbs())
    assert [verb for verb in verbs() if not re.search(rf"^ +muster {verb}(?![\w-])", text, re.M)] == []
    options = {option for verb in verbs() for option in options_of(verb)}
    assert sorted(option for option in options if not re.search(rf"{option}(?![\w-])", text)) == []


def test_every_section_and_key_is_in_the_man_page():
    text = man_page("muster.conf.5")
    assert [f"[{section}] {key}=" for section, key in keys()
            if f"[{section}" not in text or not re.search(rf"\b{key}=", text)] == []


@each_page
def test_configuration_examples_are_valid(page, tmp_path):
    for example in examples(page, "ini"):
        if re.search(r"^\[(Unit|Service)\]", example, re.M):
            for unit in re.findall(r"muster-[\w-]+\.(?:service|target)", example):
                assert (ROOT / "units" / unit).exists()
            continue

        # An excerpt that shows a part of a cluster's settings is read on top of the rest.
        engine = re.search(r"^\[(Etcd|Swarm|Nomad|Cluster)\]", example, re.M)
        rest = ""
        if engine and not example.startswith("#muster"):
            rest = f"[Cluster]\nType={engine[1].replace('Cluster', 'etcd').lower()}\nName=a\nStore=file:///store\n"
        (tmp_path / "muster.conf.d").mkdir(exist_ok=True)
        (tmp_path / "muster.conf").write_text(rest)
        (tmp_path / "muster.conf.d/example.conf").write_text(example)
        checked = run(AGENT, "check", env={f"{name}_DIRECTORY": tmp_path for name in ("CONFIGURATION", "RUNTIME")})
        # It looks for the programs last, once the configuration has passed.
        assert checked.returncode == 0 or "which is not installed" in checked.stderr, example + checked.stderr


@each_page
def test_shell_examples_parse_and_muster_takes_their_arguments(page):
    for example in examples(page, "sh"):
        assert run("bash", "-n", input=example).stderr == ""
        for command in re.findall(r"(?:^|sudo |&& |\| |; )muster ([^#&|;<>\n]+)", example.replace("\\\n", ""), re.M):
            # With --help, muster reads the whole command line and does nothing.
            verb, *arguments = shlex.split(command)
            assert run(AGENT, verb, *(["--help"] if verb in verbs() else []), *arguments).returncode == 0, command


@each_page
def test_data_examples_parse(page):
    assert all(json.loads(example) for example in examples(page, "json"))
    assert all(yaml.safe_load(example) for example in examples(page, "yaml"))


@pytest.mark.parametrize("page", [*PAGES, CATALOG], ids=lambda page: page.name)
def test_commands_in_the_text_exist(page):
    quote = '"' if page == CATALOG else "`"
    for verb, rest in re.findall(rf"{quote}muster\s+([a-z][a-z-]*)([^{quote}]*){quote}", prose(page)):
        assert set(re.findall(r"--[\w-]+", rest)) <= set(options_of(verb)), f"muster {verb}{rest}"


@each_page
def test_links_and_paths_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)]*)\)", prose(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    paths = re.findall(r"(?<![\w/.-])(?:agent|packaging|scripts|tests|units)/[\w./-]*\w", page.read_text())
    assert [path for path in paths if path.islower() and not any(ROOT.glob(path + "*"))] == []


def test_the_catalog_explains_exactly_the_events_that_are_logged():
    events = dict(re.findall(r'#define (EVENT_\w+) "(\w+)"', (ROOT / "agent/base/log.h").read_text()))
    entries = re.findall(r"^-- ([0-9a-f]{32})\nSubject: .+\n(?:.+\n)+\n.+", CATALOG.read_text(), re.M)
    assert sorted(entries) == sorted(set(events.values())) and len(entries) == len(events) > 10
    source = "".join(path.read_text() for path in ROOT.glob("agent/**/*.c"))
    assert [event for event in events if event not in source] == []


def test_each_catalog_entry_leads_into_the_manual_and_each_failure_to_a_runbook():
    events = dict(re.findall(r'#define EVENT_(\w+) "(\w+)"', (ROOT / "agent/base/log.h").read_text()))
    entries = {entry[:32]: entry for entry in re.split(r"^-- ", CATALOG.read_text(), flags=re.M)}
    for event, identifier in events.items():
        pages = re.findall(r"^Documentation: file://@docs@/(.*)", entries[identifier], re.M)
        assert pages and all(map(is_in_manual, pages)), event
        assert pages[0].startswith("runbooks/") or not re.search("FAILED|TIMED_OUT|REFUSED|LOST", event), event

    built = (AGENT.parents[1] / "units/muster.catalog").read_text()
    assert "@MUSTER_STEP@" in built and "Documentation: file:///" in built


def test_the_man_pages_have_the_usual_sections():
    for name, wanted in [("muster.8", "OPTIONS|EXIT STATUS|ENVIRONMENT|FILES"), ("muster.conf.5", "[Node] SECTION")]:
        headings = re.findall(r"^(\S.*)\n +\S", man_page(name), re.M)
        assert {"NAME", "SYNOPSIS", "DESCRIPTION", *wanted.split("|"), "EXAMPLES", "SEE ALSO"} <= set(headings)


def complete(*words):
    """The offers for the last word; ["FILES"] where bash is left to complete a file's name."""
    script = """compopt() { echo FILES; }; . "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                _muster "$1" "${@: -1}" "${@: -2:1}"; printf '%s\\n' "${COMPREPLY[@]}" """
    completed = run("bash", "-c", script, "bash", ROOT / "packaging/muster.bash", AGENT, *words)
    assert completed.stderr == ""
    return completed.stdout.split()


def test_completion_offers_every_verb_and_its_options():
    assert complete("") == [*verbs(), "--help", "--version"]
    for verb in verbs():
        assert complete(verb, "--") == options_of(verb)


@pytest.mark.parametrize("words, offers", [
    (["stat"], ["status"]),
    (["status", "--json", "--w"], ["--wait"]),
    (["--config", "plan", "check", "--p"], ["--print"]),
    (["--config", "=", "plan", "check", "--p"], ["--print"]),
    (["plan", "--config", ""], ["FILES"]),
    (["plan", "--config", "=", "a"], ["FILES"]),
    (["check", "a"], ["FILES"]),
    (["members", "--store", ""], []),
    (["nonsense", ""], []),
])
def test_completion_knows_where_it_is(words, offers):
    assert complete(*words) == offers
