#include "cli/examples.h"

#include <stdio.h>

#include "base/strings.h"

static const struct {
    const char *command, *purpose;
} examples[] = {
    { "status --wait", "Follow a boot until the node is ready or has failed" },
    { "check user-data.txt --print", "Check user data before you launch a VM with it, and see the defaults" },
    { "plan --strict", "Find out whether the next boot would refuse anything" },
    { "disks --config /etc/muster/muster.conf", "See which disk each volume of a configuration selects" },
    { "wipe serial:data", "Let muster format a disk that it has refused" },
    { "up", "Apply an edited configuration, or try a failed boot again" },
    { "run --config ./muster.conf", "Try a configuration in the foreground, until Ctrl-C" },
    { "members --store s3://acme-muster/prod", "Look at a cluster from a workstation" },
    { "maintenance begin --timeout 30min && reboot", "Reboot as soon as the cluster can spare this node" },
    { "restart --all", "Apply changed engine settings on every voter, one at a time" },
    { "leave --yes && poweroff", "Retire this node for good" },
    { "remove i-0123456789abcdef0", "Remove a voter whose VM will never return" },
    { "found", "Start over without data, when the cluster and its snapshots are lost" },
    { "snapshot", "Save a snapshot in the store before a risky change" },
    { "snapshot --verify", "Test that the newest snapshot restores" },
    { "restore", "Rebuild a lost cluster from the best copy that this node can find" },
    { "restore /root/before-upgrade.db", "Rebuild it from a snapshot in a file" },
    { "adopt", "Take over the member that runs on this machine" },
    { "secrets new --config prod.conf > voters.secrets",
      "Make the secrets of a cluster that has no store, before its VMs exist" },
    { "secrets export | ssh root@node2 muster secrets import",
      "Let a new node join a cluster that has no store" },
    { "forget --store s3://acme-muster/prod",
      "Free a store for a new cluster, once the old one is shut down" },
    { "client-cert app --out /etc/app/tls --lifetime 90d",
      "Issue a certificate for an application, or renew it" },
    { "kubeconfig | install -m 600 /dev/stdin prod.kubeconfig",
      "Get a file with which kubectl acts as an administrator" },
    { "rotate-ca begin", "Make every member trust a new CA beside the old one" },
    { "rotate-ca finish", "Drop the old CA, once every client has a new certificate" },
    { "report /tmp/muster-report.txt", "Write a file to attach to a bug report" },
    { "clean --yes && poweroff", "Prepare this machine for being made into an image" },
};

void examples_print(const char *verb) {
    const char *heading = "\nExamples:\n";

    for (size_t i = 0; i < ELEMENTS(examples); i++) {
        const char *rest = str_after(examples[i].command, verb);
        if (!rest || !strchr(" ", *rest))
            continue;
        printf("%s  %s:\n    muster %s\n", heading, examples[i].purpose, examples[i].command);
        heading = "";
    }
}
