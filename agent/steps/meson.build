sources += files(
  'hotplug.c',
  'signal.c',
  'step.c',
  'volume_crew.c',
  'volumes.c',
)
