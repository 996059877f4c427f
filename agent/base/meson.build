sources += files(
  'backoff.c',
  'buffer.c',
  'clock.c',
  'encoding.c',
  'error.c',
  'files.c',
  'log.c',
  'memory.c',
  'random.c',
  'strings.c',
)
