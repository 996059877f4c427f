# Everything that a node may do. A grant on the bucket holds for the objects whose names begin with one of its prefixes.

# Find peers, and see whose VM has been deleted.
fleet:
  roles: [voter]
  scope: project
  permissions: [compute.instanceGroupManagers.get, compute.instances.list, compute.globalOperations.list]

# Learn the number of the data disk, by which a recreated VM knows its member's data.
disks:
  roles: [voter, worker]
  scope: project
  permissions: [compute.instances.get, compute.disks.list]

# Tell a missing object from a missing bucket, and list snapshots. IAM cannot narrow this to a prefix.
list:
  roles: [voter, worker]
  scope: bucket
  prefixes: [""]
  permissions: [storage.objects.list]

# The roster, the secrets and snapshots. Replacing an object counts as deleting it.
cluster:
  roles: [voter]
  scope: bucket
  prefixes: [cluster/]
  permissions: [storage.objects.get, storage.objects.create, storage.objects.delete]

join:
  roles: [worker]
  scope: bucket
  prefixes: [cluster/roster.json, cluster/secrets/workers/]
  permissions: [storage.objects.get]

# Without the permission to delete, no node can replace another's report.
reports:
  roles: [voter, worker]
  scope: bucket
  prefixes: [reports/]
  permissions: [storage.objects.create]
