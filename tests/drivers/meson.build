# Small programs through which the process tests reach one layer of the agent.
foreach name : ['attach', 'aws', 'disk', 'fleet', 'store']
  executable(name + '-driver', name + '.c', dependencies: agent)
endforeach

shared_module('faults', 'faults.c', dependencies: compiler.find_library('dl', required: false))

executable('portable-disks-driver', 'portable_disks.c', '../../agent/main.c', dependencies: agent,
  link_args: '-Wl,--wrap=volume_identity_of_path')
