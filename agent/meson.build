sources = []
foreach layer : ['base', 'io', 'config', 'node', 'cloud', 'store', 'signal', 'pki', 'roster', 'engine', 'cluster',
                 'maintenance', 'volume', 'steps', 'cli']
  subdir(layer)
endforeach

agent_library = static_library('muster', sources, dependencies: libraries)
agent = declare_dependency(link_with: agent_library, dependencies: libraries, include_directories: '.')

executable('muster', 'main.c', dependencies: agent, install: true)
