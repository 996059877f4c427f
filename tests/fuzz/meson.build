# Links only with clang. scripts/fuzz builds and runs it.
executable('fuzzer',
  'canned.c', 'cloud.c', 'dns.c', 'engine.c', 'health.c', 'main.c', 'stored.c', 'text.c',
  dependencies: agent,
  link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=http_send,--wrap=clock_sleep,--wrap=res_nsend'],
  build_by_default: false,
)
