subdir('aws')
subdir('azure')
subdir('drive')
subdir('gce')
subdir('hetzner')

sources += files(
  'fleet.c',
  'metadata.c',
  'nocloud.c',
  'openstack.c',
  'pages.c',
  'pci.c',
  'registry.c',
  'rest.c',
  'throttle.c',
)
