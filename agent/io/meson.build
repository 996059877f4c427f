sources += files(
  'http.c',
  'json.c',
  'process.c',
  'systemd.c',
  'xml.c',
)
