sources += files(
  'document.c',
  'mark.c',
  'roster.c',
  'secrets.c',
  'snapshot_record.c',
  'snapshots.c',
  'source.c',
  'stamp.c',
)
