sources += files(
  'config.c',
  'ini.c',
  'keys.c',
  'mime.c',
  'section.c',
  'sources.c',
  'userdata.c',
  'value.c',
)
