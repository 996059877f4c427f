sources += files(
  'client.c',
  'compute.c',
  'config.c',
  'disks.c',
  'fleet.c',
  'metadata.c',
  'origin.c',
  'platform.c',
  'selectors.c',
)
