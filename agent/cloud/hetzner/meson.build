sources += files(
  'api.c',
  'config.c',
  'fleet.c',
  'metadata.c',
  'platform.c',
  'volumes.c',
)
