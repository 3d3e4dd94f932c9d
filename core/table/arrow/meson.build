# Apache Arrow is linked only into a module, which is opened for the first Parquet or Arrow file.
if get_option('arrow').disabled()
  subdir_done()
endif

arrow = dependency('parquet', version: '>=21', method: 'pkg-config', required: false, include_type: 'system')
arrow_folder = ''
if not arrow.found()
  # Debian 12 has no Arrow. Its own pyarrow wheel has the C++ libraries and headers, and they need no Python.
  python = find_program(meson.project_source_root() / '.venv/bin/python', 'python3', required: false)
  found = python.found() ? run_command(python, files('find_pyarrow.py'), check: true).stdout().strip().split('\n') : []
  if found.length() == 3
    arrow_folder = found[0]
    arrow_libraries = [found[1], found[2]]
    arrow = declare_dependency(compile_args: ['-isystem', arrow_folder / 'include'], link_args: arrow_libraries)
    # An installation takes its own copies, since it must not need the source folder.
    install_data(arrow_libraries, install_dir: install_root / 'lib/lamina')
  endif
endif

if not arrow.found()
  assert(not get_option('arrow').enabled(), 'Found neither Apache Arrow 21 or later with Parquet, nor pyarrow.')
  message('This build cannot read Parquet or Arrow files, which needs Apache Arrow or pyarrow.')
  subdir_done()
endif

shared_module(
  'arrow', 'module.cpp',
  include_directories: core_includes,
  dependencies: arrow,
  name_prefix: '',
  gnu_symbol_visibility: 'hidden',
  build_rpath: arrow_folder,
  install_rpath: '$ORIGIN:$ORIGIN/..',
  install: true,
  install_dir: install_root / 'lib/lamina',
)
