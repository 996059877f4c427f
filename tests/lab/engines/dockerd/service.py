"""A stand-in dockerd as an init system would run it on a local node: from boot to power-off, behind `muster guard`."""

import json
import shutil
import signal
import subprocess
import threading

from lab.engines.dockerd.daemon import TICK


class Service:
    """Its pid file names a process that stands for the daemon: when that ends, so does the daemon."""

    def __init__(self, node, daemon):
        self.node, self.daemon = node, daemon
        self.pid = None
        self._off, self._thread = threading.Event(), None
        self._program = daemon.socket.with_name("dockerd")
        self._program.symlink_to(shutil.which("sleep"))

    def prepare(self):
        """As docker.socket does, this provides the socket before the daemon."""
        self.power_off()
        self.daemon.address, self.daemon.cut_off = self.node.address, False
        self.daemon.socket.unlink(missing_ok=True)
        self.daemon.socket.touch()

    def power_on(self):
        self._off.clear()
        self._thread = threading.Thread(target=self._supervise, args=[self.node.process], daemon=True)
        self._thread.start()

    def power_off(self):
        self._off.set()
        if self._thread:
            self._thread.join()

    def _configured(self):
        record = self.node.runtime / "step-config.json"
        return record.exists() and json.loads(record.read_text())["state"] in ("done", "failed")

    def _supervise(self, agent):
        def wait(condition):
            """False once the node is off."""
            while not self._off.is_set() and agent.poll() is None:
                if condition():
                    return True
                self._off.wait(TICK)
            return False

        # A daemon that was told to stop is started again only once its swarm's data has gone.
        certificate = self.daemon.directory / "certificates/swarm-node.crt"
        if wait(self._configured):
            while self._pass_guard(wait) and self._serve(wait) and wait(lambda: not certificate.exists()):
                pass

    def _pass_guard(self, wait):
        with self.node.log_file.open("ab") as log:
            guard = subprocess.Popen([self.node.group.muster, "guard", "docker.service"], stdout=log, stderr=log,
                                     env=self.node.environment())
        passed = wait(lambda: guard.poll() is not None) and guard.returncode == 0
        guard.kill()
        guard.wait()
        return passed

    def _serve(self, wait):
        # SIGHUP is ignored from the first instant: it asks the daemon to read its settings again.
        process = subprocess.Popen([self._program, "3600"],
                                   preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
        self.daemon.socket.with_name("docker.pid").write_text(f"{process.pid}\n")
        try:
            self.daemon.start()
            self.pid = process.pid
            return wait(lambda: process.poll() is not None)
        finally:
            self.daemon.stop()
            self.pid = None
            process.kill()
            process.wait()
