sources += files(
  'config.c',
  'ini.c',
  'keys.c',
  'section.c',
  'sources.c',
  'value.c',
)
