"""`muster status`, and the progress of long work, on a terminal."""

import contextlib
import os
import pty
import re
import select
import subprocess

import pytest

from lab.drivers import AGENT
from lab.local import PATIENCE

STEPS = ["config", "volumes", "cluster", "signal"]
GREEN, RED = "\033[32m", "\033[1;31m"


class Terminal:
    """Runs `muster status` for a node, and keeps all that it wrote."""

    def __init__(self, node, *options, columns=100, **environment):
        self.columns, self.written = columns, b""
        self.master, slave = pty.openpty()
        subprocess.run(["stty", "columns", str(columns), "rows", "40"], stdin=slave, check=True)
        environment = {"RUNTIME_DIRECTORY": node.runtime, "TERM": "xterm", "LANG": "C.UTF-8", **environment}
        self.process = subprocess.Popen([AGENT, "status", *options], stdout=slave, env=environment)
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    @property
    def text(self):
        return self.written.decode(errors="ignore")

    def read(self, until=lambda: False):
        while not until():
            assert select.select([self.master], [], [], PATIENCE)[0]
            try:
                self.written += os.read(self.master, 4096)
            except OSError:
                self.process.wait()
                break
        return self

    def screen(self):
        """What is left to see once the cursor's movements have had their effect, with long lines wrapped."""
        rows, row = [""], 0
        for up, erase, character in re.findall(r"\033\[(?:(\d+)A|([JK])|[\d;]*m)|\r|(.)", self.text, re.S):
            row -= int(up or 0)
            if character == "\n" or (character and len(rows[row]) == self.columns):
                row += 1
                rows += [""] * (row == len(rows))
            rows[row] = "" if erase else rows[row] + character.strip("\n")
            if erase == "J":
                del rows[row + 1:]
        return rows


def shown(node, *options, **settings):
    with Terminal(node, *options, **settings) as terminal:
        return terminal.read()


@pytest.fixture
def node(group):
    return group.add(Cluster=None, Etcd=None).start().wait_ready()


def test_a_terminal_gets_a_coloured_bar_for_each_step(node):
    terminal = shown(node)
    assert terminal.process.returncode == 0 and f"{GREEN}✓" in terminal.text
    rows = [row for row in terminal.screen() if "━" in row]
    assert [row.split()[:2] for row in rows] == [["✓", step] for step in STEPS]
    config, volumes, _, signal = rows
    assert config.rindex("━") <= volumes.index("━") <= signal.rindex("━")


def test_what_cannot_show_it_gets_less(node):
    piped = node.muster("status").stdout
    assert "\033" not in piped and re.search(r"^STEP +STATE +TIME +DETAIL$", piped, re.M)
    assert shown(node, TERM="dumb").text.replace("\r", "") == piped
    assert "\033" not in shown(node, "--json", "--wait").text

    uncoloured = shown(node, NO_COLOR="1").text
    assert "\033" not in uncoloured and "✓ config" in uncoloured
    assert shown(node, LANG="C").written.isascii()


def test_a_failure_is_red_and_its_cause_is_whole(group):
    node = group.add(Cluster={"Sise": 3}).start()
    cause = node.wait_failed("config")
    terminal = shown(node, "--wait", columns=60)
    assert terminal.process.returncode == 1 and f"{RED}✗" in terminal.text and cause in terminal.text


@pytest.mark.parametrize("columns", [20, 60])
def test_waiting_shows_progress_in_place_and_leaves_only_the_result(group, columns):
    group.cloud.down("webhook")
    node = group.add(Cluster=None, Etcd=None).start()
    node.wait(lambda: node.step("cluster")["state"] == "done", "got as far as its signal")

    with Terminal(node, "--wait", columns=columns) as terminal:
        terminal.read(until=lambda: terminal.text.count("node1: working") >= 3)
        assert "".join(terminal.screen()).count("node1: working") == 1
        assert columns == 20 or len(set(re.findall("[◐◓◑◒]", terminal.text))) > 1
        group.cloud.up("webhook")
        terminal.read()
    assert terminal.process.returncode == 0
    assert terminal.screen() == shown(node, columns=columns).screen()


def test_long_work_shows_its_progress_on_a_terminal_and_leaves_no_trace(group, tmp_path):
    def on_terminal(*arguments, term="xterm"):
        master, slave = pty.openpty()
        with subprocess.Popen([AGENT, *arguments], stdout=slave, stderr=slave,
                              env={**node.environment(), "TERM": term}) as process:
            os.close(slave)
            written = b""
            with contextlib.suppress(OSError):
                while piece := os.read(master, 4096):
                    written += piece
        os.close(master)
        assert process.returncode == 0, written
        return written.decode()

    node = group.add(Cluster={"Size": 1}).start().wait_ready()
    shown = on_terminal("snapshot", tmp_path / "a.db")
    assert re.fullmatch(rf"(\033\[K. taking the snapshot: \d+s[^\r\n]*\r)+\033\[K{re.escape(str(tmp_path))}/a.db\r\n",
                        shown)
    assert on_terminal("snapshot", tmp_path / "b.db", term="dumb") == f"{tmp_path}/b.db\r\n"
    assert node.muster("snapshot", tmp_path / "c.db").stderr == ""

    shown = on_terminal("restart")
    assert "waiting for the turn: " in shown and shown.endswith("\033[KRestarted etcd on this node.\r\n")
