"""Typing the manual's commands into a guest."""

import subprocess

from lab.manual import persist
from lab.wait import until


class Console:
    def __init__(self, guest):
        self.guest = guest

    def follow(self, commands, status=0, shows="", hides=None, **variables):
        """script(1) gives the commands a terminal, where the answer to a question is yes."""
        def attempt():
            result = self.guest.run("env", "TERM=dumb", "SYSTEMD_PAGER=cat", "SHELL=/bin/bash",
                                    *(f"{name}={value}" for name, value in variables.items()),
                                    "script", "-qec", f"set -e\n{commands}", "/dev/null", stdin="y\n", check=False)
            return subprocess.CompletedProcess(commands, result.status, result.stdout.replace("\r", ""))

        return persist(attempt, lambda fits: until(fits, commands, longest_pause=3), status, shows, hides)
