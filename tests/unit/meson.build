cmocka = dependency('cmocka', required: get_option('tests'))

unit_tests = [
  'base/test_base',
  'base/test_redact',
  'cloud/test_aws',
  'cloud/test_azure',
  'cloud/test_platforms',
  'cloud/test_throttle',
  'cluster/test_cluster_decide',
  'cluster/test_storeless',
  'config/test_config',
  'config/test_userdata',
  'engine/test_etcd',
  'engine/test_kubernetes',
  'engine/test_nomad',
  'engine/test_probes',
  'engine/test_runner',
  'engine/test_swarm',
  'engine/test_swarm_lock',
  'engine/test_versions',
  'io/test_child',
  'io/test_http',
  'node/test_address',
  'pki/test_certificates',
  'pki/test_trust',
  'roster/test_roster',
  'roster/test_snapshots',
  'signal/test_signal',
  'store/test_store',
  'volume/test_volume_decide',
  'volume/test_volume_format',
  'volume/test_volume_layers',
  'volume/test_volume_names',
]

if cmocka.found()
  foreach path : unit_tests
    name = path.split('/test_')[1]
    test(name, executable('test_' + name, path + '.c', dependencies: [agent, cmocka]), timeout: 300)
  endforeach
endif
