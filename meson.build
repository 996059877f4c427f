project('muster', 'c',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=minsize', 'b_pie=true'],
)

compiler = meson.get_compiler('c')
bindir = get_option('prefix') / get_option('bindir')
document_directory = get_option('prefix') / get_option('datadir') / 'doc/muster'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DMUSTER_VERSION="@0@"'.format(meson.project_version()),
  '-DMUSTER_SYSCONFDIR="@0@"'.format(get_option('prefix') / get_option('sysconfdir')),
  compiler.get_supported_arguments(
    '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wformat=2', '-Wno-format-nonliteral',
    '-Wvla', '-Wundef', '-Wwrite-strings', '-Wimplicit-fallthrough', '-Wno-missing-field-initializers',
    '-fstack-protector-strong', '-fno-plt', '-ffunction-sections', '-fdata-sections',
  ),
  language: 'c',
)
add_project_link_arguments(
  compiler.get_supported_link_arguments('-Wl,--gc-sections', '-Wl,-z,relro', '-Wl,-z,now'),
  language: 'c',
)

# A plain build leaves these to the distribution, and fortifying takes an optimiser.
if get_option('optimization') not in ['0', 'plain'] and get_option('buildtype') != 'plain'
  add_project_arguments(compiler.get_supported_arguments('-fstack-clash-protection'), language: 'c')
  if compiler.get_define('_FORTIFY_SOURCE', args: '-O2') == ''
    add_project_arguments('-D_FORTIFY_SOURCE=2', language: 'c')
  endif
endif

libraries = [
  dependency('libsystemd', version: '>= 249'),
  dependency('libudev', version: '>= 249'),
  dependency('blkid', version: '>= 2.37'),
  dependency('mount', version: '>= 2.37'),
  dependency('libcurl', version: '>= 7.76'),
  dependency('json-c', version: '>= 0.14'),
  dependency('libcrypto', version: '>= 3.0'),
  dependency('libssl', version: '>= 3.0'),
  dependency('expat'),
  dependency('zlib'),
  compiler.find_library('resolv'),
  dependency('threads'),
]

subdir('agent')
subdir('units')
subdir('packaging')

# Package builds leave the tests out of the tree.
if import('fs').is_dir('tests')
  subdir('tests/unit')
  subdir('tests/drivers')
  subdir('tests/fuzz')
  if get_option('simulator')
    subdir('tests/sim')
  endif
endif
