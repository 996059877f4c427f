sources += files(
  'machine.c',
  'node.c',
  'paths.c',
  'record.c',
)
