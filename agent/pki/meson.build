sources += files(
  'certificate_files.c',
  'certificates.c',
)
