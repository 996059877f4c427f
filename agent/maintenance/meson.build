sources += files(
  'snapshot_schedule.c',
)
