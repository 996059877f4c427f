"""packaging/engines.json, from which the deployments take what differs between the engines, and the checks that
they share."""

import json
import subprocess

from lab.drivers import AGENT, ROOT, StoreDriver

ENGINES = json.loads((ROOT / "packaging/engines.json").read_text())
ROLES = [(engine, role) for engine, facts in ENGINES.items() for role in facts["volumes"]]


def blanks(engine, role, size, host):
    """What Azure's and GCE's deployments fill into their user data. Their tests compare the result."""
    return {"engine": engine, "role": role, "volume": ENGINES[engine]["volumes"][role],
            "membership": f"Size={size}\nPeers=group" if role == "voter" else "Role=worker",
            "endpoint": ENGINES[engine]["endpoint"].format(host=host)}


def checked(user_data, directory):
    """The lines of the configuration as muster understands it."""
    (directory / "user-data").write_text(user_data)
    result = subprocess.run([AGENT, "check", "--print", directory / "user-data"], capture_output=True, text=True,
                            check=False)
    assert result.returncode == 0, result.stderr
    return set(result.stdout.splitlines())


def assert_workers_are_confined(url, voter_config, worker_config):
    """`url` is the root of the deployment's bucket or container."""
    shared = ["cluster/roster.json", "cluster/secrets/workers/1.json"]
    guarded = ["cluster/secrets/voters/1.json", "cluster/secrets/snapshots/1.json", "cluster/snapshots/1.db"]
    with StoreDriver(url, voter_config) as voter, StoreDriver(url, worker_config) as worker:
        assert [voter.put(key, "x").outcome for key in shared + guarded] == ["written"] * 5
        assert [worker.get(key).outcome for key in shared] == ["found"] * 2
        assert worker.put("reports/workers/1.txt", "x").outcome == "written"
        for reply in [*map(worker.get, guarded), *(worker.put(key, "y") for key in shared + guarded)]:
            assert "403" in reply.error
