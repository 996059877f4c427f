sources += files(
  'common_keys.c',
  'config.c',
  'ini.c',
  'keys.c',
  'mime.c',
  'secrets.c',
  'section.c',
  'sources.c',
  'spelling.c',
  'userdata.c',
  'value.c',
)
