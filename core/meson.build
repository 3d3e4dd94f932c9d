core_includes = include_directories('.', 'include')

# Each folder names its sources, and adds the libraries that they need. A folder includes only from those above it.
folders = [
  'include',
  'base',
  'ranks',
  'table',
  'metrics',
  'prepare',
  'series',
  'audio',
  'data',
  'registry',
  'model',
  'plan',
  'engine',
  'cpu',
  'cuda',
  'explain',
  'export',
  'conformance',
  'config',
  'train',
  'sweep',
  'report',
  'learner',
]
core_dependencies = [fmt, threads, dl]
# What the core opens on demand.
core_modules = []

# With a library for each folder, a unity build never joins the sources of two folders.
core_libraries = []
foreach folder : folders
  core_sources = []
  subdir(folder)
  if core_sources.length() > 0
    core_libraries += static_library(
      'lamina_' + folder, core_sources,
      cpp_args: get_option('fuzz') ? ['-fsanitize=fuzzer-no-link'] : [],
      include_directories: core_includes,
      dependencies: core_dependencies,
    )
  endif
endforeach
core = declare_dependency(link_with: core_libraries, include_directories: core_includes, dependencies: core_dependencies)

# The C API stands on all of the above.
subdir('api')
