"""A Nomad job whose tasks show on the outside that they run: each holds a lock on a file named after it."""

import fcntl


def job_document(directory, count, kind="service", shutdown_delay=0):
    command = [f"{directory}/${{NOMAD_ALLOC_ID}}", "sleep", "infinity"]
    task = {"Name": "hold", "Driver": "raw_exec", "Config": {"command": "flock", "args": command},
            "Resources": {"CPU": 10, "MemoryMB": 32}, "LogConfig": {"Disabled": True},
            "ShutdownDelay": shutdown_delay * 10**9}
    group = {"Name": "holders", "Count": count, "Tasks": [task]}
    if kind == "service":
        group.update(Spreads=[{"Attribute": "${node.unique.id}"}], Update={"MinHealthyTime": 10**8},
                     Migrate={"MinHealthyTime": 10**8})
    return {"Job": {"ID": "hold", "Type": kind, "TaskGroups": [group]}}


class Job:
    def __init__(self, server, count, **options):
        self.nomad = server.group.engine
        self.count = count
        self.directory = server.group.directory / "locks"
        self.directory.mkdir()
        self.nomad.call(server, "/v1/jobs", "PUT", job_document(self.directory, count, **options))

    def allocations(self, server):
        """{id: (client's name, state, restarts)} of every one that the job has had."""
        return {each["ID"]: (each["NodeName"], each["ClientStatus"],
                             (each["TaskStates"] or {}).get("hold", {}).get("Restarts"))
                for each in self.nomad.call(server, "/v1/job/hold/allocations")}

    def is_running(self, allocation):
        with open(self.directory / allocation, "a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def wait_healthy(self, server):
        """Returns the allocations that run."""
        def healthy():
            ids = [each["ID"] for each in self.nomad.call(server, "/v1/job/hold/allocations")
                   if each["ClientStatus"] == "running" and (each["DeploymentStatus"] or {}).get("Healthy")]
            return len(ids) == self.count and all(map(self.is_running, ids)) and ids

        ids = server.wait(healthy, "had the job healthy")
        return {key: value for key, value in self.allocations(server).items() if key in ids}
