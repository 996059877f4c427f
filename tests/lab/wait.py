"""Waiting on conditions. Limits are generous: they end a stuck test, and say nothing about speed."""

import time

PATIENCE = 600


def until(condition, what, timeout=PATIENCE, longest_pause=1.0):
    """Calls condition() until it gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = min(0.05, longest_pause)
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
    return value
