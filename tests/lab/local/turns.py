"""What the tests of the turn share."""

import contextlib
import itertools
import json
import subprocess
import threading

from lab.drivers import AGENT


def holders(group):
    return {each["node"]: each["turn"] for each in group.roster()["voters"] if "turn" in each}


def orders(group):
    return {each["node"]: each["restart"] for each in group.roster()["voters"] if "restart" in each}


def leader_of(nodes):
    return nodes[0].wait(lambda: next((node for node in nodes if node.status()["cluster"]["leader"]), None),
                         "saw a leader")


def planned(node):
    return {row["step"]: row for row in json.loads(node.muster("plan", "--json").stdout)["steps"]}


def in_background(node, *arguments):
    return subprocess.Popen([AGENT, *arguments], env=node.environment(), text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)


def succeeds(node, *arguments):
    result = node.muster(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr + node.group.logs()
    return result.stdout


def fails(node, status, *arguments):
    result = node.muster(*arguments)
    assert result.returncode == status, result.stdout + result.stderr + node.group.logs()
    return result.stderr


def runs_engine(node):
    with contextlib.suppress(OSError):
        return bool(node.engine_pid())


@contextlib.contextmanager
def serving_throughout(group, nodes):
    """No acknowledged write is lost, and no two engines are ever found stopped together."""
    acknowledged, stopped_together, done = set(), [], threading.Event()

    def write():
        for number, node in enumerate(itertools.cycle(nodes)):
            if done.wait(0.1):
                return
            if group.engine.try_write(node, f"load/{number}"):
                acknowledged.add(f"load/{number}")

    def watch():
        while not done.wait(0.01):
            # Twice, since one may have come back between two looks.
            if len(stopped := [node for node in nodes if not runs_engine(node)]) > 1 and not runs_engine(stopped[0]):
                stopped_together.append([node.name for node in stopped])

    threads = [threading.Thread(target=write), threading.Thread(target=watch)]
    for thread in threads:
        thread.start()
    try:
        nodes[0].wait(lambda: acknowledged, "took a write")
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert stopped_together == [], group.logs()
    assert all(acknowledged <= group.engine.keys(node, "load/") for node in nodes)
