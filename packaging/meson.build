manual = meson.project_source_root() / 'docs'

install_subdir(manual, strip_directory: true, install_dir: document_directory,
  exclude_directories: ['development'])
install_data('monitoring/alerts.yml', 'monitoring/dashboard.json', install_dir: get_option('datadir') / 'muster',
  install_mode: 'rw-r--r--')
install_data('muster.bash', rename: 'muster', install_dir: get_option('datadir') / 'bash-completion/completions',
  install_mode: 'rw-r--r--')

foreach page, section : {'muster.8': 'man8', 'muster.conf.5': 'man5'}
  custom_target(page,
    input: 'man' / page + '.md',
    output: page,
    depfile: page + '.d',
    command: [find_program('man/render.py'), '@INPUT@', manual, meson.project_version(), document_directory,
      '@OUTPUT@', '@DEPFILE@'],
    install: true,
    install_dir: get_option('mandir') / section,
  )
endforeach
