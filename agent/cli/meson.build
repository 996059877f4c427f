sources += files(
  'check.c',
  'confirm.c',
  'context.c',
  'disks.c',
  'members.c',
  'options.c',
  'output.c',
  'plan.c',
  'run.c',
  'status.c',
  'step.c',
  'up.c',
)
