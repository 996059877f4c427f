sources += files(
  'backoff.c',
  'buffer.c',
  'clock.c',
  'error.c',
  'files.c',
  'log.c',
  'memory.c',
  'random.c',
  'strings.c',
)
