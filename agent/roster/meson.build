sources += files(
  'document.c',
  'mark.c',
  'roster.c',
  'secrets.c',
  'snapshots.c',
  'source.c',
  'stamp.c',
)
