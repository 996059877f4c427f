sources += files(
  'child.c',
  'dns.c',
  'http.c',
  'json.c',
  'json_path.c',
  'process.c',
  'systemd.c',
  'url.c',
  'xml.c',
)
