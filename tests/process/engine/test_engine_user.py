"""muster works in directories that the engine's user owns. Here that is nobody; changing owners needs root or sudo."""

import json
import os
import pwd

import pytest

from lab.local import backups
from lab.drivers import AGENT
from lab.vm.image import call

USER = pwd.getpwnam("nobody")


@pytest.fixture(autouse=True)
def take_back(tmp_path):
    yield
    call("chown", "--recursive", str(os.getuid()), tmp_path, root=True)


def give(*paths, to=USER.pw_uid):
    call("chown", "--no-dereference", str(to), *paths, root=True)


def make(top, *files):
    for file in files:
        (top / file).parent.mkdir(parents=True, exist_ok=True)
        (top / file).write_text("precious")
    return top


def contents(top):
    return {path: (path.lstat().st_uid, path.is_file() and path.read_bytes()) for path in [top, *top.rglob("*")]}


def users_link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    give(path)
    return path


def refusal_of(link):
    return f'the link "{link.name}" belongs to user {USER.pw_uid}, but what it leads to does not'


class TestLinks:
    @pytest.mark.parametrize("name", ["", "muster", "muster/stamp.json", "member"])
    def test_the_agent_does_not_follow_one_to_what_is_not_the_users(self, group, tmp_path, name):
        elsewhere = make(tmp_path / "elsewhere", "file")
        before = contents(elsewhere)
        node = group.add(Cluster={"Size": 1})
        link = users_link(node.data / name, elsewhere / "file" if "." in name else elsewhere)
        assert refusal_of(link) in node.start().wait_failed()
        assert contents(elsewhere) == before

    def test_nothing_is_set_aside_or_erased_through_one(self, group, tmp_path):
        elsewhere = make(tmp_path / "elsewhere", "partial/file")
        before = contents(elsewhere)
        node = stopped_member(group)
        link = users_link(node.data / "muster/restore", elsewhere)
        result = restore(node)
        assert result.returncode == 1 and refusal_of(link) in result.stderr

        link = link.rename(link.with_name("set-aside"))
        assert restore(node).returncode == 0
        node.start().wait_log(refusal_of(link))
        assert contents(elsewhere) == before

    def test_the_operators_are_followed_and_so_are_a_users_to_its_own(self, group, tmp_path):
        node = group.add(Cluster={"Size": 1})
        real = make(tmp_path / "real", "file")
        real.chmod(0o777)
        give(real, real / "file")
        node.data.symlink_to("../by-user/")
        users_link(tmp_path / "by-user", real)
        node.start().wait_ready()
        assert (real / "muster/stamp.json").exists()

        link = users_link(tmp_path / "muster.conf", node.config)
        assert refusal_of(link) in node.muster("check", link).stderr
        give(node.config)
        assert node.muster("check", link).returncode == 0

    def test_a_loop_of_them_is_named(self, group, tmp_path):
        (tmp_path / "loop").symlink_to("loop")
        assert "Too many levels of symbolic links" in group.add().muster("check", tmp_path / "loop").stderr


def stopped_member(group, **settings):
    node = group.add(Cluster={"Size": 1}, **settings).start().wait_ready()
    node.stop()
    return node


def restore(node):
    return node.muster("restore", "--config", node.config, "--yes")


class TestRestore:
    @pytest.mark.parametrize("name", ["muster", "muster/restore"])
    def test_it_refuses_a_directory_of_the_users(self, group, name):
        node = stopped_member(group)
        roster, directory = group.roster(), node.data / name
        directory.mkdir(exist_ok=True)
        directory.chmod(0o777)
        give(directory)
        result = restore(node)
        assert result.returncode == 1 and f"{directory} belongs to another user" in result.stderr
        assert group.roster() == roster and not list(node.data.glob("muster/restore/*"))

    def test_the_tool_writes_where_muster_looked_though_the_name_has_moved(self, group, tmp_path):
        etcd, programs, elsewhere = backups.NEWEST, tmp_path / "bin", make(tmp_path / "elsewhere", "file")
        before, tool = contents(elsewhere), backups.tool_of(etcd)
        programs.mkdir()
        (programs / "etcd").symlink_to(etcd)
        node = stopped_member(group, Etcd={"Binary": programs / "etcd"})
        staging, link = node.data / "muster/restore", users_link(node.data / "link", elsewhere)
        (programs / tool.name).write_text(
            f'#!/bin/sh\ncase "$*" in *--data-dir*) mv {staging} {staging}.moved; mv {link} {staging}; esac\n'
            f'exec {tool} "$@"\n')
        (programs / tool.name).chmod(0o755)

        result = restore(node)
        assert result.returncode == 1 and refusal_of(staging) in result.stderr
        assert (node.data / "muster/restore.moved/partial/member").exists() and contents(elsewhere) == before


class TestHandingOver:
    """`muster engine`, with a program that shows its privileges in place of etcd."""

    @pytest.fixture
    def data(self, tmp_path):
        data = make(tmp_path / "volume/data", "member/wal/0.wal", "member/snap/db", "muster/member.key",
                    "muster/secrets.json")
        call("chown", "--recursive", "0", data, root=True)
        give(data.parent)
        return data

    @staticmethod
    def start(data):
        runtime = data.parents[1]
        (runtime / "unit.json").write_text(json.dumps({
            "format": 1, "argv": ["/bin/cat", "/proc/self/status"], "user": USER.pw_name,
            "own_trees": [str(data / "member")], "own_paths": [str(data / "muster/member.key"), str(data)],
            "familiar_names": "muster member snap wal"}))
        return call("env", f"RUNTIME_DIRECTORY={runtime}", AGENT, "engine", "unit", root=True)

    @staticmethod
    def given(top):
        return {str(path.relative_to(top)) for path, (owner, _) in contents(top).items() if owner == USER.pw_uid}

    @pytest.mark.parametrize("earlier_owner", [0, 54321])
    def test_the_user_gets_its_data_and_its_key_and_no_more(self, data, tmp_path, earlier_owner):
        elsewhere = make(tmp_path / "elsewhere", "file")
        call("ln", "--symbolic", elsewhere, data / "member/snap/link", root=True)
        call("chown", "--recursive", str(earlier_owner), data / "member", root=True)
        status = self.start(data)
        assert f"Uid:\t{USER.pw_uid}\t" in status and "NoNewPrivs:\t1" in status
        assert self.given(data) == {".", "member", "member/wal", "member/wal/0.wal", "member/snap", "member/snap/db",
                                    "muster/member.key"}
        assert self.given(elsewhere) == set()

    def test_nothing_is_given_through_a_link(self, data, tmp_path):
        call("mv", data / "muster", tmp_path / "elsewhere", root=True)
        call("mv", users_link(tmp_path / "link", tmp_path / "elsewhere"), data / "muster", root=True)
        with pytest.raises(RuntimeError, match=refusal_of(data / "muster")):
            self.start(data)
        assert self.given(tmp_path / "elsewhere") == set()

    def test_a_link_in_place_of_the_data_directory_must_lead_to_one_of_the_users(self, data, tmp_path):
        call("mv", data, tmp_path / "elsewhere", root=True)
        call("ln", "--symbolic", tmp_path / "elsewhere", data, root=True)
        with pytest.raises(RuntimeError, match="set DataDirectory= to the directory itself"):
            self.start(data)
        give(tmp_path / "elsewhere")
        self.start(data)

    def test_what_a_kill_left_half_written_is_no_obstacle(self, data):
        call("touch", data / "muster.tmp-1f-2e", root=True)
        self.start(data)
        assert "." in self.given(data)

    def test_musters_own_directory_is_not_given_under_another_name(self, data):
        give(data)
        call("mv", data / "member", data / "old", root=True)
        call("mv", data / "muster", data / "member", root=True)
        with pytest.raises(RuntimeError, match="may be another directory that the engine's user has renamed"):
            self.start(data)
        assert self.given(data) == {"."}

    def test_no_file_is_given_from_a_directory_of_the_users(self, data):
        give(data / "muster")
        with pytest.raises(RuntimeError, match="muster gives away no file in it"):
            self.start(data)
        assert self.given(data / "muster") == {"."}
