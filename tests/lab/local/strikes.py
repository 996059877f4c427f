"""A fault right after one of the changes that muster makes. tests/drivers/faults.c does the striking."""

from lab.drivers import FAULTS


class Strike:
    """After the change at this position, from 1, among those whose path or URL holds `only`.

    The kinds are kill (that process), power (the whole node) and lose (the reply)."""

    def __init__(self, log, position, kind="kill", only=""):
        self.log, self.position = log, position
        self.environment = {"LD_PRELOAD": str(FAULTS), "FAULT_LOG": str(log), "FAULT_AT": str(position),
                            "FAULT_KIND": kind, "FAULT_ONLY": only}

    def changes(self):
        return self.log.read_text().splitlines() if self.log.exists() else []

    def struck(self):
        """That change, or None while muster has made fewer."""
        changes = self.changes()
        return changes[self.position - 1] or None if len(changes) >= self.position else None

    def call_off(self):
        """By filling the log. A strike that comes first still shows in struck()."""
        with self.log.open("a") as lines:
            lines.write("\n" * self.position)
