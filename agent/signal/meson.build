sources += files(
  'cloudformation.c',
  'command.c',
  'decide.c',
  'delivery.c',
  'holder.c',
  'lifecycle_hook.c',
  'registry.c',
  'verdict.c',
  'wait_condition.c',
  'webhook.c',
)
