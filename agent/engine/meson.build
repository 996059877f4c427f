sources += files(
  'backups.c',
  'contacts.c',
  'launch.c',
  'ownership.c',
  'peers.c',
  'probes.c',
  'registry.c',
  'remains.c',
  'runner.c',
  'secrets.c',
)
subdir('etcd')
subdir('nomad')
subdir('swarm')
