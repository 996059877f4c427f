sources += files(
  'restore_decide.c',
  'requests.c',
  'rotation.c',
  'snapshot_schedule.c',
  'turn.c',
  'turn_decide.c',
  'vitals.c',
)
