sources += files(
  'certificate_files.c',
  'certificates.c',
  'decide.c',
  'trust.c',
)
