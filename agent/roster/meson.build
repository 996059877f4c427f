sources += files(
  'roster.c',
  'secrets.c',
  'snapshots.c',
  'stamp.c',
)
