sources += files(
  'backups.c',
  'launch.c',
  'ownership.c',
  'peers.c',
  'registry.c',
  'runner.c',
)
subdir('etcd')
subdir('nomad')
subdir('swarm')
