sources += files(
  'cloudformation.c',
  'command.c',
  'decide.c',
  'delivery.c',
  'registry.c',
  'verdict.c',
  'webhook.c',
)
