sources += files(
  'file.c',
  'key.c',
  'prove.c',
  'registry.c',
  's3.c',
)
