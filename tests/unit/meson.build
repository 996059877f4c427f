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
endif
