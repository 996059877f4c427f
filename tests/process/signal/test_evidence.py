"""What a failing node leaves behind, and `muster report`. Under `muster run` the console is the log."""

import json
import re
import stat
import time

import pytest

from lab.clouds.aws import faults

PARTS = ["version", "status", "configuration", "plan", "disks", "members", "roster", "stamp", "journal",
         "engine log"]


def parts(report):
    heading, *rest = re.split(r"\n==== (.*)\n", report)
    assert heading == "muster report, format 1\n"
    assert rest[::2] == PARTS
    return dict(zip(rest[::2], rest[1::2]))


def fail_after_etcd_says(node, words):
    """Boots with an etcd that prints the words and its keys, and hangs. Then damages the stamp."""
    program, keys = node.directory / "etcd", node.data / "muster"
    (node.directory / "words").write_text(words)
    program.write_text(f"""#!/bin/sh
[ "$1" != --version ] || exec {node.group.etcd} --version
cat {node.directory}/words {keys}/member.key
grep ca_key {keys}/secrets.json
echo the disk is on fire
exec sleep 600
""")
    program.chmod(0o755)
    node.group.configure(Cluster={"Size": 1, "Store": None}, Etcd={"Binary": program})
    node.start()

    log = node.runtime / "muster-etcd.log"
    node.wait(lambda: log.exists() and "on fire" in log.read_text(), "started its etcd")
    damaged = {**json.loads((keys / "stamp.json").read_text()), "generation": ""}
    (keys / "damaged").write_text(json.dumps(damaged))
    (keys / "damaged").replace(keys / "stamp.json")
    return node.group.cloud.wait_for_signals(1, timeout=180)[0]


@pytest.fixture
def mistaken(group):
    """Its config step fails at once."""
    return group.add(Cluster={"Size": "many"})


def receive_reports(cloud, fault=faults.reply(204)):
    cloud.inject(fault, service="webhook", path="/webhook/reports-", times=None)
    return cloud.webhook_url("reports-7f3a9c")


def posted(cloud):
    return [each for each in cloud.requests if "/reports-" in each.path]


def at_the_signal(cloud, look):
    """Gives a list that will hold what look() saw when the verdict arrived."""
    seen = []
    cloud.inject(faults.before(lambda request: seen.append(look())), service="webhook", path="/webhook/group")
    return seen


def test_the_cause_and_the_report_are_out_before_the_failure_is_signalled(group, cloud):
    group.use_s3()
    node = group.add(Node={"ReportTo": "s3://acme/reports/"})
    seen = at_the_signal(cloud, lambda: (node.log(), dict(group.bucket.objects)))
    signal = fail_after_etcd_says(node, "".join(f"line {number}\n" for number in range(100)))
    (console, objects), = seen

    assert signal.status == "failure"
    assert f"muster: FAILURE on node1: {signal.reason}\n" in console and signal.reason.startswith("cluster")
    key, = [key for key in objects if key.startswith("reports/")]
    assert re.fullmatch(r"reports/node1-\d{8}T\d{6}Z\.txt", key)
    assert f"muster: sent a report to s3://acme/{key}\n" in console
    lines = re.findall(r"^muster: etcd\| (.*)$", console, re.MULTILINE)
    assert (len(lines), lines[-1]) == (20, "the disk is on fire") and "line 99" in lines

    report = parts(objects[key].decode())
    assert "node node1\n" in report["version"]
    assert "node1: failed" in report["status"]
    assert "the disk is on fire" in report["engine log"]
    assert json.loads(report["roster"])["state"] == "claimed"
    assert json.loads(report["stamp"])["node"] == "node1"


def test_a_faulty_configuration_is_reported_too(group, cloud, mistaken):
    group.configure(Node={"ReportTo": receive_reports(cloud)})
    assert mistaken.start().process.wait(180) == 78
    request, = posted(cloud)
    assert (request.method, request.headers["content-type"]) == ("POST", "text/plain; charset=utf-8")
    assert "Size=many" in parts(request.body.decode())["status"]
    assert "reports-7f3a9c" not in request.body.decode() + mistaken.log()


def test_a_node_without_a_signal_still_reports(group, tmp_path, mistaken):
    (tmp_path / "reports").mkdir()
    group.configure(Node={"ReportTo": f"file://{tmp_path}/reports"}, Signal=None)
    assert mistaken.start().process.wait(180) == 78
    report, = (tmp_path / "reports").glob("*.txt")
    assert "Size=many" in parts(report.read_text())["status"]


@pytest.mark.parametrize("fault, tries, cause", [
    pytest.param(faults.reply(500), 3, "HTTP 500", id="refuses"),
    pytest.param(faults.Hang(), 1, "time", id="hangs"),
])
def test_a_broken_receiver_does_not_stop_the_signal(group, cloud, mistaken, fault, tries, cause):
    group.configure(Node={"ReportTo": receive_reports(cloud, fault)})
    assert mistaken.start().process.wait(180) == 78
    assert group.verdicts(mistaken) == ["failure"]
    assert len(posted(cloud)) >= tries
    assert re.search(f"could not send the report, which is in .*/report.txt: .*{cause}", mistaken.log())
    assert stat.S_IMODE((mistaken.runtime / "report.txt").stat().st_mode) == 0o600


def test_a_success_is_neither_reported_nor_held_back(group, cloud):
    node = group.add(Node={"ReportTo": receive_reports(cloud)}, Signal={"FailureDelay": "1h"}, Cluster=None,
                     Etcd=None).start().wait_ready()
    assert group.verdicts(node) == ["success"]
    assert not posted(cloud) and "FAILURE" not in node.log()


def test_each_signal_has_its_own_delay(group, cloud, mistaken):
    later = {"Type": "webhook", "URL": cloud.webhook_url("later"), "FailureDelay": "3s"}
    group.configure(Node={"Timeout": "1s"}, **{"Signal later": later})
    began = time.monotonic()
    assert mistaken.start().process.wait(180) == 78
    assert [each.target for each in cloud.signals] == ["group", "later"]
    assert cloud.signals[1].time - began >= 3


def test_a_delay_shows_in_the_status_and_ends_with_a_reboot(group, cloud, mistaken):
    group.configure(Signal={"FailureDelay": "1h"})
    mistaken.start()
    mistaken.wait(lambda: "held back by FailureDelay=1h" in mistaken.step("signal")["detail"], "held back")
    assert "FAILURE" in mistaken.log() and not cloud.signals

    mistaken.kill()
    assert mistaken.start().process.wait(180) == 78
    assert [each.status for each in cloud.signals] == ["failure"]


def test_no_planted_secret_reaches_the_console_or_the_report(group, cloud):
    group.use_s3()
    hook, receiver = cloud.webhook_url("group-b1e55ed"), receive_reports(cloud)
    group.configure(Node={"ReportTo": receiver}, Signal={"URL": hook},
                    Etcd={"Option": "auth-token=jwt,sign-method=hunter2"},
                    **{"Signal run": {"Type": "command", "Command": "true --key open-sesame"}})
    token = "SWMTKN-1-" + "0123456789abcdefghijklmno" * 2 + "-" + "pqrstuvwxyz01234567890123"
    aws_keys = [group.environment[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]
    node = group.add()
    fail_after_etcd_says(node, "\n".join([token, hook, receiver, *aws_keys, "open-sesame", ""]))

    ca_key = json.loads((node.data / "muster/secrets.json").read_text())["ca_key"]
    key_lines = ca_key.splitlines()[1:-1] + (node.data / "muster/member.key").read_text().splitlines()[1:-1]
    planted = [*key_lines, token[9:], "b1e55ed", "7f3a9c", *aws_keys, "open-sesame"]
    engine_log = (node.runtime / "muster-etcd.log").read_text().replace("\\/", "/")
    assert all(secret in engine_log for secret in planted)

    for text in (posted(cloud)[0].body.decode(), node.log(), node.muster("report").stdout):
        assert "the disk is on fire" in text
        assert [secret for secret in [*planted, "hunter2"] if secret in text.replace("\\/", "/")] == []


def test_a_members_report(group, cloud, tmp_path):
    group.use_s3()
    node, = group.form(1)
    assert node.muster("report", tmp_path / "report.txt").returncode == 0
    assert stat.S_IMODE((tmp_path / "report.txt").stat().st_mode) == 0o600
    report = parts((tmp_path / "report.txt").read_text())
    assert report["version"].startswith(node.muster("--version").stdout)
    assert "URL=(hidden)" in report["configuration"] and "Store=s3://acme/prod" in report["configuration"]
    assert node.member_id() in report["members"]
    assert json.loads(report["roster"]) == group.roster()
    assert json.loads(report["stamp"])["cluster_id"] == node.cluster_id()

    cloud.inject(faults.Hang(), service="s3", times=None)
    with (node.runtime / "muster-etcd.log").open("a") as log:
        log.write(("\x01" * 999 + "\n") * 1000 + "the last word\n")
    text = node.muster("report").stdout
    assert len(text.encode()) <= 256 * 1024
    report = parts(text)
    assert "node1: ready" in report["status"] and "time" in report["roster"]
    assert report["engine log"].startswith("(earlier lines left out)\n")
    assert "the last word" in report["engine log"]


def test_mistakes_are_named(group, tmp_path):
    node = group.add(Node={"ReportTo": "ftp://name:hunter2@host/"})
    node.write_config()
    result = node.muster("check", node.config)
    assert result.returncode == 78
    assert re.search(r"muster.conf:\d+: ReportTo=: expected .*s3://.*http", result.stderr)
    assert "hunter2" not in result.stderr

    result = node.muster("report", "--config", node.config, tmp_path / "missing/report.txt")
    assert result.returncode == 1 and "cannot write" in result.stderr
