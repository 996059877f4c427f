sources += files(
  'restore_decide.c',
  'snapshot_schedule.c',
  'vitals.c',
)
