sources += files(
  'cloudformation.c',
  'command.c',
  'decide.c',
  'delivery.c',
  'gce.c',
  'heat.c',
  'holder.c',
  'lifecycle_hook.c',
  'registry.c',
  'verdict.c',
  'wait_condition.c',
  'webhook.c',
)
