sources += files(
  'address.c',
  'machine.c',
  'node.c',
  'paths.c',
  'record.c',
)
