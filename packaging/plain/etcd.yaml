#cloud-config
# A three-member etcd on plain VMs, with no store. Give this same user data to all three; docs/how-to/plain-vms.md
# explains it. The image has muster, etcd and cloud-init, and each VM a second disk with the serial "data".
#
# The VM at Founder= founds the cluster once all three run. Give each VM the output of `muster secrets new` as the
# credential muster.secrets. Without that, each of the others waits for its secrets:
#   ssh root@10.0.0.11 muster secrets export | ssh root@10.0.0.12 muster secrets import
write_files:
  - path: /etc/muster/muster.conf.d/50-cluster.conf
    permissions: "0600"
    content: |
      [Cluster]
      Type=etcd
      Name=prod
      Size=3
      Store=none
      Peers=10.0.0.11 10.0.0.12 10.0.0.13
      Founder=10.0.0.11

      [Volume data]
      Device=serial:data
      Where=/var/lib/etcd

runcmd:
  # The units read the file by themselves at boot. This is for a muster that `packages:` has just installed.
  - [muster, up]
