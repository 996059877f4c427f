document_directory = get_option('prefix') / get_option('datadir') / 'doc/muster'
manual = meson.project_source_root() / 'docs'

install_subdir(manual, strip_directory: true, install_dir: document_directory,
  exclude_directories: ['development'])
install_data('muster.bash', rename: 'muster', install_dir: get_option('datadir') / 'bash-completion/completions',
  install_mode: 'rw-r--r--')

foreach page, section : {'muster.8': 'man8', 'muster.conf.5': 'man5'}
  custom_target(page,
    output: page,
    depfile: page + '.d',
    command: [find_program('man/render.py'), manual, meson.project_version(), document_directory, '@OUTPUT@', '@DEPFILE@'],
    install: true,
    install_dir: get_option('mandir') / section,
  )
endforeach
