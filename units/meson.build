system_directory = get_option('prefix') / 'lib'
unit_directory = system_directory / 'systemd/system'

foreach name : ['hold', 'config', 'volumes', 'hotplug', 'cluster', 'joined', 'signal', 'etcd', 'nomad', 'api-relay']
  unit = 'muster-@0@.service'.format(name)
  configure_file(input: unit, output: unit, configuration: {'bindir': bindir}, install_dir: unit_directory)
endforeach
install_data('muster-ready.target', install_dir: unit_directory)

foreach consumer : ['docker', 'containerd', 'kubelet']
  install_data('after-muster-volumes.conf', install_dir: unit_directory / consumer + '.service.d')
endforeach

configure_file(
  input: 'muster-guard.conf',
  output: 'muster-guard.conf',
  configuration: {'bindir': bindir},
  install_dir: unit_directory / 'docker.service.d',
)

# journalctl fills in MUSTER_STEP.
configure_file(
  input: 'muster.catalog',
  output: 'muster.catalog',
  configuration: {'docs': document_directory, 'MUSTER_STEP': '@MUSTER_STEP@'},
  install_dir: system_directory / 'systemd/catalog',
)
install_data('muster.sysusers', rename: 'muster.conf', install_dir: system_directory / 'sysusers.d')
install_data('muster.preset', rename: '80-muster.preset', install_dir: system_directory / 'systemd/system-preset')
