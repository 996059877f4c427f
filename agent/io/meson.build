sources += files(
  'dns.c',
  'http.c',
  'job.c',
  'json.c',
  'process.c',
  'systemd.c',
  'task.c',
  'url.c',
  'xml.c',
)
