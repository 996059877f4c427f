"""Rules for every tier: long tests run only on request, and in CI a skipped test is a failed one."""

import os

import pytest
from xdist.scheduler import LoadScheduling


class ShortQueues(LoadScheduling):
    """Slow tests are neighbours, and a worker that was handed a hundred of them would end long after the others."""

    def _send_tests(self, node, num):
        super()._send_tests(node, max(0, min(num, 10 - len(self.node2pending[node]))))


def pytest_xdist_make_scheduler(config, log):
    return ShortQueues(config, log)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that are marked long")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if any(item.callspec.params["engine"] in mark.args for mark in item.iter_markers("long_on")):
            item.add_marker("long")
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


def forbid_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped in CI. {report.longrepr[2]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip((yield).get_result())
