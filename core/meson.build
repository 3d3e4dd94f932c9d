core_includes = include_directories('.', 'include')

# Each folder adds its sources and the libraries that they need. A folder includes only from those above it.
core_sources = []
core_dependencies = [fmt, threads, dl]
# What the core opens on demand.
core_modules = []

subdir('include')
subdir('base')
subdir('ranks')
subdir('table')
subdir('metrics')
subdir('prepare')
subdir('series')
subdir('audio')
subdir('data')
subdir('registry')
subdir('model')
subdir('plan')
subdir('engine')
subdir('cpu')
subdir('cuda')
subdir('explain')
subdir('export')
subdir('conformance')
subdir('config')
subdir('train')
subdir('sweep')
subdir('report')
subdir('learner')

core = declare_dependency(
  link_with: static_library(
    'lamina_core', core_sources,
    cpp_args: get_option('fuzz') ? ['-fsanitize=fuzzer-no-link'] : [],
    include_directories: core_includes,
    dependencies: core_dependencies,
  ),
  include_directories: core_includes,
  dependencies: core_dependencies,
)

# The C API stands on all of the above.
subdir('api')
