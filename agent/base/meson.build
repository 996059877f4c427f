sources += files(
  'backoff.c',
  'buffer.c',
  'clock.c',
  'encoding.c',
  'erase.c',
  'error.c',
  'files.c',
  'log.c',
  'memory.c',
  'random.c',
  'redact.c',
  'strings.c',
)
