# Small programs through which the process tests reach one layer of the agent.
foreach name : ['aws', 'fleet', 'store']
  executable(name + '-driver', name + '.c', dependencies: agent)
endforeach

shared_module('faults', 'faults.c', dependencies: compiler.find_library('dl', required: false))
