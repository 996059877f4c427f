# Everything that a voter may do. A grant with a prefix holds for the bucket's objects under it.
# Find peers, and see whose VM has been deleted.
fleet:
  scope: project
  permissions: [compute.instanceGroupManagers.get, compute.instances.list, compute.globalOperations.list]

# Learn the number of the data disk, by which a recreated VM knows its member's data.
disks:
  scope: project
  permissions: [compute.instances.get, compute.disks.list]

# Tell a missing object from a missing bucket, and list snapshots. IAM cannot narrow this to a prefix.
list:
  scope: bucket
  prefix: ""
  permissions: [storage.objects.list]

# The roster, the secrets and snapshots. Replacing an object counts as deleting it.
cluster:
  scope: bucket
  prefix: cluster/
  permissions: [storage.objects.get, storage.objects.create, storage.objects.delete]

reports:
  scope: bucket
  prefix: reports/
  permissions: [storage.objects.create]
