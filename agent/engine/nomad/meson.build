sources += files(
  'api.c',
  'client.c',
  'config.c',
  'conflicts.c',
  'contacts.c',
  'decide.c',
  'disk.c',
  'keys.c',
  'lone.c',
  'nomad.c',
  'server.c',
  'service.c',
)
