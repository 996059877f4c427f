sources += files(
  'azblob.c',
  'azblob_large.c',
  'backends.c',
  'file.c',
  'gcs.c',
  'large.c',
  'prove.c',
  'registry.c',
  's3.c',
  's3_large.c',
)
