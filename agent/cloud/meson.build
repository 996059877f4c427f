sources += files(
  'aws/client.c',
  'aws/credentials.c',
  'aws/endpoint.c',
  'aws/imds.c',
  'aws/platform.c',
  'aws/reply.c',
  'aws/sigv4.c',
  'aws/tags.c',
  'registry.c',
)
