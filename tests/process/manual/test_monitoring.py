"""The alert rules and the dashboard, as Prometheus's own promtool evaluates them."""

import json
import os
import re
import subprocess

import pytest
import yaml

from lab.drivers import ROOT
from lab.manual import FENCE, is_in_manual

RULES = ROOT / "packaging/monitoring/alerts.yml"
ALERTS = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "packaging/monitoring/dashboard.json").read_text())["panels"]
GUIDE = (ROOT / "docs/how-to/monitoring.md").read_text()

# promtool's clock starts at 0. Each series has a sample each hour, for seven hours.
DAY, NOW, SAMPLES = 86400, "0+3600", 7
HEALTHY = {
    "healthy": 1, "live": 1, "ready": 1, "leader": 0, "voters": 3, "voters_up": 3, "voters_expected": 3, "alarm": 0,
    "turn_held": 0, "data_set_aside": 0, "last_look_timestamp_seconds": NOW, "last_snapshot_timestamp_seconds": NOW,
    "last_verified_snapshot_timestamp_seconds": -DAY, "certificate_expiry_timestamp_seconds": 60 * DAY,
    "ca_expiry_timestamp_seconds": 36500 * DAY,
}
BLIND = {"voters": 0, "voters_up": 0}
WORKER = {**BLIND, "role": "worker", "last_snapshot_timestamp_seconds": 0,
          "last_verified_snapshot_timestamp_seconds": 0}

# How the two voters that are scraped differ from healthy ones, and what must fire.
CASES = [
    ({}, {}, []),
    ({**BLIND, "ready": 0}, {**BLIND, "ready": 0}, ["QuorumLost", "NodeNotReady"]),
    ({**BLIND, "ready": 0}, {}, ["NodeNotReady"]),
    ({"alarm": 1}, {}, ["WritesRefused"]),
    ({"voters": 4}, {}, ["VoterDown"]),
    ({"voters": 2, "voters_up": 2}, {}, ["VoterDown"]),
    ({"answers": 3}, {}, ["NodeUnreachable"]),
    ({"last_look_timestamp_seconds": 0}, {}, ["MetricsStale"]),
    ({"turn_held": 1}, {}, ["TurnHeldTooLong"]),
    ({"last_snapshot_timestamp_seconds": 0}, {}, []),
    (*[{"last_snapshot_timestamp_seconds": 0}] * 2, ["SnapshotTooOld"]),
    (*[{"last_verified_snapshot_timestamp_seconds": -4 * DAY}] * 2, ["SnapshotNotVerified"]),
    ({"certificate_expiry_timestamp_seconds": 29 * DAY}, {}, ["CertificateExpiring"]),
    ({"ca_expiry_timestamp_seconds": 89 * DAY}, {}, ["CAExpiring"]),
    ({"data_set_aside": 1}, {}, ["DataSetAside"]),
]


def promtool(*arguments):
    if "PROMTOOL" not in os.environ:
        pytest.skip("PROMTOOL is not set; scripts/test sets it")
    result = subprocess.run([os.environ["PROMTOOL"], *arguments], text=True, capture_output=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def node(instance, name="prod", role="voter", answers=SAMPLES, **changes):
    def series(metric, value, labels=""):
        return {"series": f'{metric}{{job="muster",instance="{instance}"{labels}}}',
                "values": f"{value}{'' if value == NOW else '+0'}x{answers}"}

    return [*(series(f"muster_{metric}", value) for metric, value in {**HEALTHY, **changes}.items()),
            series("muster_cluster_info", 1, f',type="etcd",name="{name}",role="{role}"'),
            series("muster_build_info", 1, ',version="1"'),
            {**series("up", 1), "values": f"1+0x{answers} 0+0x{SAMPLES}"}]


def evaluate(tmp_path, tests, rule_files=()):
    """Each test is (series, [(query, {labels: value})]). A healthy second cluster must hide nothing."""
    bystanders = node("worker", **WORKER) + node("other", name="other")
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": rule_files, "evaluation_interval": "1h", "tests": [
        {"interval": "1h", "input_series": series + bystanders, "promql_expr_test": [
            {"expr": query, "eval_time": "7h",
             "exp_samples": [{"labels": labels, "value": value} for labels, value in samples.items()]}
            for query, samples in queries]} for series, queries in tests]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_each_alert_fires_for_its_trouble_and_for_no_other(tmp_path):
    assert {f"Muster{name}" for *_, names in CASES for name in names} == {alert["alert"] for alert in ALERTS}
    evaluate(tmp_path, [
        (node("a", **first) + node("b", **second),
         [('group by (alertname) (ALERTS{alertstate="firing"})',
           {f'{{alertname="Muster{name}"}}': 1 for name in names})])
        for first, second, names in CASES], [str(RULES)])


def test_each_of_the_dashboards_queries_has_an_answer(tmp_path):
    queries = [target["expr"].replace("$cluster", "prod") for panel in PANELS for target in panel["targets"]]
    evaluate(tmp_path, [(node("a") + node("b"), [(f"group({query})", {"{}": 1}) for query in queries])])


def test_the_guides_configuration_loads_the_rules(tmp_path):
    (tmp_path / "alerts.yml").symlink_to(RULES)
    (tmp_path / "prometheus.yml").write_text(dict(FENCE.findall(GUIDE))["yaml"])
    promtool("check", "config", tmp_path / "prometheus.yml")


def test_the_series_here_are_those_that_muster_serves():
    served = re.findall(r'\(&text, "(\w+)"', (ROOT / "agent/steps/health/metrics.c").read_text())
    assert {*HEALTHY, "cluster_info", "build_info"} <= set(served)


def test_alerts_and_panels_name_their_runbooks():
    assert all(is_in_manual(panel["description"]) for panel in PANELS)
    for alert in ALERTS:
        runbook = alert["annotations"]["runbook"]
        assert runbook.startswith("runbooks/") and is_in_manual(runbook)
        assert re.search(rf"^\| `{alert['alert']}` .*\(\.\./{runbook}\) \|$", GUIDE, re.M)
