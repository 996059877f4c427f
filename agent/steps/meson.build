sources += files(
  'signal.c',
  'step.c',
)
