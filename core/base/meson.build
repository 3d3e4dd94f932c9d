core_sources += files(
  'checksum.cpp',
  'child_process.cpp',
  'context.cpp',
  'ensemble_mean.cpp',
  'error.cpp',
  'files.cpp',
  'installation.cpp',
  'json.cpp',
  'large_vector.cpp',
  'log.cpp',
  'machine.cpp',
  'new_file.cpp',
  'options.cpp',
  'parallel.cpp',
  'sample_store.cpp',
  'shared_library.cpp',
  'sparse_samples.cpp',
  'thread_pool.cpp',
  'value.cpp',
)
core_dependencies += [dependency('nlohmann_json'), dependency('libdeflate'), dependency('libxxhash'), dependency('zlib')]
configure_file(input: 'version.h.in', output: 'version.h', configuration: {'version': meson.project_version()})
