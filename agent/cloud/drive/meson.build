sources += files(
  'drive.c',
  'fat.c',
  'iso9660.c',
  'medium.c',
)
