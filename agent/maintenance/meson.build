sources += files(
  'snapshot_schedule.c',
  'vitals.c',
)
