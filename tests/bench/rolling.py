"""The longest that a writer waits while three etcd members are restarted, or replaced, one after another.

The script moves the leadership away from a member before it touches it. Both have TLS.
"""

import functools
import shutil
import sys
import tempfile
import time

from lab.bench import measure, report
from lab.clouds.aws import Cloud
from lab.engines.pki import Pair
from lab.engines.scripted_etcd import ScriptedEtcd
from lab.engines.writer import Writer
from lab.local.scaling import Voters

SETTLING = 6


def with_muster(replacing):
    with tempfile.TemporaryDirectory() as directory, Cloud() as cloud, Voters(directory, cloud) as voters:
        nodes = voters.form(3)
        time.sleep(SETTLING)
        with Writer(Pair(nodes[0].data / "muster", "member").context(),
                    lambda: [node.address for node in voters.live()]) as writer:
            if replacing:
                for node in nodes:
                    voters.succeed(voters.launch())
                    voters.retire(node)
            else:
                result = nodes[0].muster("restart", "--all")
                assert result.returncode == 0, result.stderr
        return writer


def by_script(replacing):
    with ScriptedEtcd(shutil.which("etcd"), tls=True) as cluster:
        cluster.found(3)
        time.sleep(SETTLING)
        with Writer(cluster.context, lambda: list(cluster.members)) as writer:
            for address in sorted(cluster.members, key=cluster.leads):
                if replacing:
                    cluster.add()
                    cluster.retire(address)
                else:
                    cluster.restart(address)
        return writer


for kind, replacing in (("restart", False), ("replacement", True)):
    writers = measure({"muster": functools.partial(with_muster, replacing),
                       "a script": functools.partial(by_script, replacing)})
    report(f"A writer's longest stall in a rolling {kind}",
           {label: [each.longest_stall * 1000 for each in runs] for label, runs in writers.items()}, "ms")
    for label, runs in writers.items():
        for failure in {text for each in runs for text in each.failures}:
            print(f"{label}: {failure.decode()}", file=sys.stderr)
    report("Its writes that failed for good",
           {label: [len(each.failures) for each in runs] for label, runs in writers.items()}, "")
