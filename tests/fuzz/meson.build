# Links only with clang. scripts/fuzz builds and runs it.
executable('fuzzer',
  'canned.c', 'cloud.c', 'dns.c', 'drive.c', 'engine.c', 'health.c', 'main.c', 'snapshot.c', 'stored.c', 'swarm_log.c', 'text.c',
  dependencies: agent,
  link_args: [
    '-fsanitize=fuzzer',
    '-Wl,--wrap=http_send,--wrap=http_send_all,--wrap=res_nsend,--wrap=drive_read_file',
    '-Wl,--wrap=clock_now,--wrap=clock_left,--wrap=clock_sleep',
  ],
  build_by_default: false,
)
