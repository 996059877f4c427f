"""Local nodes that take a runbook's commands. tests/vm/cluster/test_runbooks_guest.py has the real systemd."""

import os
import pty
import re

from lab.local import PATIENCE, Group, Node
from lab.manual import bash, persist

NEEDS_SYSTEMD = re.compile(r"(?:^| && )((?:muster up|systemctl|journalctl)\b.*)\n", re.M)


class OperatedNode(Node):
    """It reads its directory as a VM reads /etc/muster."""

    started_with = None

    def environment(self):
        programs = [os.path.dirname(self.group.muster), os.path.dirname(self.group.engine.binary), os.environ["PATH"]]
        return {**super().environment(), "CONFIGURATION_DIRECTORY": str(self.directory), "PATH": ":".join(programs)}

    def start(self, environment=None):
        (self.directory / "muster.conf.d").mkdir(exist_ok=True)
        self.write_config()
        self.started_with = self.config.read_text()
        return self._run([], environment)

    def stand_in_for_systemd(self, command):
        """A restart of `muster run` also restarts the engine, which the real commands leave running."""
        if command.startswith("journalctl"):
            return self.log()
        if command == "muster up":
            if self.status()["state"] != "failed" and self.config.read_text() == self.started_with:
                return ""
        else:
            assert re.fullmatch(r"systemctl (reboot|(start|stop|restart) muster-cluster( muster-etcd)?)", command)
        if self.process:
            self.stop()
        if not command.startswith("systemctl stop"):
            self.start()
        return ""

    def type_in(self, script, variables):
        """At a terminal, where the answer to a question is yes."""
        for path, here in {"/etc/muster": self.directory, "/run/muster": self.runtime,
                           "/var/lib/etcd/data": self.data}.items():
            script = script.replace(path, str(here))
        # Beside `muster run` it would show what that has read. Under systemd it reads the files.
        script = script.replace("muster check", "RUNTIME_DIRECTORY=none muster check")
        keyboard, terminal = pty.openpty()
        try:
            os.write(keyboard, b"y\n")
            return bash(script, stdin=terminal, cwd=self.directory, timeout=PATIENCE,
                        env={**self.environment(), **{name: str(value) for name, value in variables.items()}})
        finally:
            os.close(keyboard)
            os.close(terminal)

    def follow(self, commands, status=0, shows="", hides=None, **variables):
        output = ""
        for number, piece in enumerate(NEEDS_SYSTEMD.split(commands)):
            if number % 2:
                output += self.stand_in_for_systemd(piece)
            elif piece:
                output += persist(lambda: self.type_in(piece, variables), lambda fits: self.wait(fits, f"ran {piece}"),
                                  status, shows, hides)
        return output


class OperatedGroup(Group):
    def add(self, name=None, address=None, **settings):
        number = len(self.nodes) + 1
        self.nodes.append(OperatedNode(self, name or f"node{number}", address or self.address(number), settings))
        return self.nodes[-1]
