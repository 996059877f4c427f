sources += files(
  'backups.c',
  'contacts.c',
  'launch.c',
  'ownership.c',
  'peers.c',
  'probes.c',
  'registry.c',
  'remains.c',
  'restore.c',
  'runner.c',
  'saving.c',
  'secrets.c',
  'snapshot_file.c',
)
subdir('etcd')
subdir('nomad')
subdir('swarm')
