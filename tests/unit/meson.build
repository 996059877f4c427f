cmocka = dependency('cmocka', required: get_option('tests'))

unit_tests = [
  'aws',
  'azure',
  'certificates',
  'config',
  'address',
  'platforms',
  'roster',
  'cluster_decide',
  'base',
  'nomad',
  'redact',
  'signal',
  'snapshots',
  'store',
  'storeless',
  'swarm',
  'userdata',
  'volume_decide',
  'volume_format',
  'volume_names',
]

if cmocka.found()
  foreach name : unit_tests
    test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [agent, cmocka]), timeout: 300)
  endforeach

  scripted = []
  foreach name : ['nomad_delete_peer', 'nomad_force_leave', 'nomad_get_pool', 'nomad_get_raft', 'nomad_get_status',
                  'nomad_write_lone_peer', 'roster_read', 'runner_stop']
    scripted += '-Wl,--wrap=' + name
  endforeach
  test('nomad_server', executable('test_nomad_server', 'test_nomad_server.c', dependencies: [agent, cmocka],
    link_args: scripted))
endif
