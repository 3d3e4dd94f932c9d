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

# These do nothing for each row or step. They compile a third faster with less optimisation.
cold_folders = ['registry', 'export', 'conformance', 'config', 'report', 'learner', 'plan']
cold_options = get_option('optimization') == '2' ? ['optimization=1'] : []

# With a library for each folder, a unity build never joins the sources of two folders.
core_libraries = []
foreach folder : folders
  core_sources = []
  # Flags for this folder's sources alone.
  folder_arguments = []
  subdir(folder)
  if core_sources.length() > 0
    core_libraries += static_library(
      'lamina_' + folder, core_sources,
      cpp_args: folder_arguments + (get_option('fuzz') ? ['-fsanitize=fuzzer-no-link'] : []),
      include_directories: core_includes,
      dependencies: core_dependencies,
      # The compiler may then inline a function in its own file, and drop the copies that nothing calls.
      gnu_symbol_visibility: 'inlineshidden',
      override_options: folder in cold_folders ? cold_options : [],
    )
  endif
endforeach
core = declare_dependency(link_with: core_libraries, include_directories: core_includes, dependencies: core_dependencies)

# The C API stands on all of the above.
subdir('api')
