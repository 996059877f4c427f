# Small programs through which the process tests reach one layer of the agent.
foreach name : ['aws', 'store']
  executable(name + '-driver', name + '.c', dependencies: agent)
endforeach
