sources += files(
  'dns.c',
  'http.c',
  'json.c',
  'process.c',
  'systemd.c',
  'xml.c',
)
