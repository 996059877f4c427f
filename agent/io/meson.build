sources += files(
  'dns.c',
  'http.c',
  'json.c',
  'process.c',
  'systemd.c',
  'task.c',
  'xml.c',
)
