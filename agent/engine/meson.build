sources += files(
  'backups.c',
  'launch.c',
  'ownership.c',
  'peers.c',
  'registry.c',
  'remains.c',
  'runner.c',
)
subdir('etcd')
subdir('nomad')
subdir('swarm')
