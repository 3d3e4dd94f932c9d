exports = meson.current_source_dir() / 'exports.map'
liblamina = shared_library(
  'lamina', files('boundary.cpp', 'context.cpp', 'model.cpp', 'predict.cpp', 'table.cpp'),
  dependencies: core,
  # Threads keep memory whose destructors are the library's, so it must not be unloaded.
  link_args: ['-Wl,--version-script=' + exports, '-Wl,-z,nodelete'],
  link_depends: exports,
  soversion: 1,
  install: true,
  install_rpath: cuda_rpath,
  install_dir: install_root / 'lib',
)

runtime_description = files('lamina-runtime.pc.in')
configure_file(
  input: runtime_description,
  output: 'lamina-runtime.pc',
  configuration: {'version': meson.project_version(), 'headers': '../../include', 'library': '../../lib'},
  # A wheel cannot hold the link from liblamina.so that the linker looks for.
  install: not get_option('wheel'),
  install_dir: install_root / 'share/pkgconfig',
)
