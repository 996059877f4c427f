"""An operator's tools, standing in for aws, az, gcloud, tofu and ssh. They act only on a cloud's Upkeep.

Each program is a stub that hands its arguments to this process. An argument list that is not known here is an error.
"""

import json
import os
import re
import shlex
import socketserver
import subprocess
import sys
import threading
import traceback
from pathlib import Path

from lab.clouds.aws.model import ACCOUNT
from lab.clouds.aws.template import Template
from lab.clouds.azure.model import GROUP

STUB = """\
#!{python} -IS
import json, os, socket, sys
with socket.create_connection(("127.0.0.1", {port})) as link:
    link.sendall(json.dumps([os.path.basename(sys.argv[0]), *sys.argv[1:]]).encode() + b"\\n")
    status, out, err = json.load(link.makefile())
sys.stdout.write(out)
sys.stderr.write(err)
sys.exit(status)
"""


class Refused(Exception):
    pass


class Call(socketserver.StreamRequestHandler):
    def handle(self):
        words = json.loads(self.rfile.readline())
        try:
            answer = self.server.ssh(*words[-2:]) if words[0] == "ssh" else (0, self.server.answer(words), "")
        except Refused as refusal:
            answer = 1, "", str(refusal)
        except Exception:
            self.server.errors.append(traceback.format_exc())
            answer = 99, "", self.server.errors[-1]
        self.wfile.write(json.dumps(answer).encode())


class Workstation(socketserver.TCPServer):
    """`path` is the directory of the programs. `left` names what has been made and not deleted."""

    def __init__(self, voters):
        super().__init__(("127.0.0.1", 0), Call)
        self.voters, self.path = voters, voters.directory / "bin"
        self.left, self.errors = set(), []
        self.path.mkdir()
        for name in ("aws", "az", "gcloud", "tofu", "ssh"):
            (self.path / name).write_text(STUB.format(python=sys.executable, port=self.server_address[1]))
            (self.path / name).chmod(0o755)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        assert self.errors == []

    def answer(self, words):
        voters, name = self.voters, r"muster-check-\w+"
        stack, group = f"--stack-name {name}", f"--resource-group {name}"
        managed = rf"gcloud compute instance-groups managed %s {name}-voters --region \S+"
        commands = {
            f"aws cloudformation deploy {stack} --disable-rollback --template-file (\\S+) "
            "--capabilities CAPABILITY_IAM --parameter-overrides (.*)": self.deploy_stack,
            f"aws cloudformation describe-stacks {stack}": self.describe_stack,
            f"aws cloudformation describe-stack-resources {stack}": lambda: {"StackResources": [
                {"LogicalResourceId": "Bucket", "PhysicalResourceId": "acme", "ResourceStatus": "CREATE_COMPLETE"}]},
            f"aws cloudformation delete-stack {stack}": lambda: self.destroy("stack"),
            f"aws cloudformation wait stack-delete-complete {stack}": lambda: None,
            "aws s3api list-object-versions --bucket acme": lambda: {
                "Versions": [{"Key": key, "VersionId": "1"} for key in voters.bucket.objects]},
            r"aws s3api delete-objects --bucket acme --delete file://(\S+)": self.delete_objects,
            "aws s3api delete-bucket --bucket acme": lambda: self.delete("bucket", unless=voters.bucket.objects),
            f"aws ec2 describe-instances --filters Name=tag:Name,Values={name}-voter "
            "Name=instance-state-name,Values=running": lambda: {"Reservations": [
                {"Instances": [{"InstanceId": node.name, "PrivateIpAddress": node.address}]} for node in voters.vms()]},
            r"aws autoscaling terminate-instance-in-auto-scaling-group --instance-id (\S+) "
            "--no-should-decrement-desired-capacity": lambda vm: (self.terminate(vm), self.resize(3))[1],

            rf"az group create --name {name} --location \S+": lambda: self.left.add("group") or {"id": GROUP},
            f"az deployment group create --template-file (\\S+) --parameters (.*) {group}": self.deploy_bicep,
            f"az vm list --show-details {group}": lambda: [
                {"name": node.name, "privateIps": node.address} for node in voters.vms()],
            f"az vm delete --name (\\S+) --yes {group}": self.terminate,
            f"az vmss scale --name {name} --new-capacity (\\d) {group}": self.resize,
            f"az vmss set-orchestration-service-state --name {name} --service-name AutomaticRepairs "
            f"--action (Suspend|Resume) {group}": lambda action: setattr(voters, "repairs", action == "Resume"),
            "az role assignment list --all": lambda: [
                {"id": "assignment", "scope": f"{GROUP}/providers/x"}, {"id": "foreign", "scope": f"{GROUP}2"}],
            "az role assignment delete --ids (assignment)": self.delete,
            f"az role definition list --custom-role-only true {group}": lambda: [
                {"name": "role", "assignableScopes": [GROUP]}, {"name": "foreign", "assignableScopes": ["/"]}],
            f"az role definition delete --name role {group}":
                lambda: self.delete("role", unless="assignment" in self.left),
            f"az group delete --name {name} --yes": lambda: self.destroy("group"),

            r"tofu -chdir=\S+ init": lambda: None,
            r"tofu -chdir=(\S+) apply -auto-approve (.*)": self.apply,
            r"tofu -chdir=\S+ destroy -auto-approve .*-var=destroy_backups=true.*": lambda: self.destroy("state"),
            rf"gcloud compute instances list --filter name~\^{name}-voter- AND status=RUNNING": lambda: [
                {"name": node.name, "networkInterfaces": [{"networkIP": node.address}]} for node in voters.vms()],
            managed % "delete-instances" + r" --instances (\S+)": self.terminate,
            managed % "resize" + r" --size (\d)": self.resize,
        }
        line = re.sub(r" (--output json|-input=false -no-color|--project \S+ --format json --quiet)$", "",
                      " ".join(words))
        [(serve, found)] = [(serve, found) for form, serve in commands.items() if (found := re.fullmatch(form, line))]
        reply = serve(*found.groups())
        return "" if reply is None else json.dumps(reply)

    def deploy(self, assignments, declared, required, *made):
        given = dict(re.findall(r"(\w+)=(\S+)", assignments.replace("-var=", "")))
        if wrong := (given.keys() - declared) | (set(required) - given.keys()):
            raise Refused(f"account {ACCOUNT}: these parameters are unknown or missing: {sorted(wrong)}")
        self.left.update(made)
        self.voters.fill()
        return given

    def deploy_stack(self, path, assignments):
        parameters = Template.load(Path(path))["Parameters"]
        self.deploy(assignments, parameters, [key for key, each in parameters.items() if "Default" not in each],
                    "stack", "bucket")

    def deploy_bicep(self, path, assignments):
        source = Path(path).read_text()
        self.deploy(assignments, re.findall(r"^param (\w+)", source, re.M),
                    re.findall(r"^param (\w+) \w+$", source, re.M), "role", "assignment")

    def apply(self, directory, assignments):
        variables = dict(re.findall(r'variable "(\w+)" (.*?)\n}', Path(directory, "variables.tf").read_text(), re.S))
        given = self.deploy(assignments, variables, [key for key, text in variables.items() if "default " not in text],
                            "state")
        Path(directory, "terraform.tfstate").touch()
        self.voters.repairs = given["repair"] == "true"

    def describe_stack(self):
        if "stack" not in self.left:
            raise Refused("ValidationError: Stack with that id does not exist")
        return {"Stacks": [{}]}

    def delete_objects(self, path):
        for each in json.loads(Path(path).read_text())["Objects"]:
            del self.voters.bucket.objects[each["Key"]]

    def delete(self, name, unless=False):
        if unless:
            raise Refused(f"the {name} is in use")
        self.left.discard(name)

    def destroy(self, name):
        for node in self.voters.vms():
            self.voters.lose(node)
        self.left.remove(name)

    def terminate(self, vm):
        self.voters.terminate(next(node for node in self.voters.vms() if node.name == vm))

    def resize(self, size):
        self.voters.size = int(size)
        self.voters.fill()

    def ssh(self, address, line):
        [node] = [node for node in self.voters.vms() if node.address == address]
        *shell, command = shlex.split(line)
        assert shell == ["sudo", "sh", "-ec"]
        if command == f"systemctl stop muster-cluster muster-{self.voters.engine.type}":
            node.stop()
            process = node.process
            self.voters.repair(node)
            assert node in self.voters.vms() and node.process is process, "the cloud repaired a VM during the restore"
        elif command == "systemctl start muster-cluster":
            node.start()
        else:
            command = command.replace("/run/muster", str(node.runtime)).replace("/var/lib/nomad/data", str(node.data))
            programs = self.voters.directory / "programs"
            if not programs.exists():
                programs.mkdir()
                (programs / "muster").symlink_to(self.voters.muster)
            path = f"{programs}:{os.path.dirname(self.voters.engine.binary)}:{os.defpath}"
            result = subprocess.run(["sh", "-ec", command], env={**node.environment(), "PATH": path}, text=True,
                                    capture_output=True, check=False)
            return result.returncode, result.stdout, result.stderr
        return 0, "", ""
