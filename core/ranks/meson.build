core_sources += files('group.cpp', 'launch.cpp', 'wire.cpp')

# The runner opens this module only under a launcher, here or where it is installed.
# Older Meson knows only Open MPI's and Intel's compiler wrappers, so MPICH is also sought by its pkg-config file.
mpi = dependency('mpi', language: 'cpp', required: get_option('mpi').disabled() ? get_option('mpi') : false, include_type: 'system')
if not mpi.found()
  mpi = dependency('mpich', required: get_option('mpi'), include_type: 'system')
endif
if mpi.found()
  shared_module(
    'mpi', 'mpi_module.cpp',
    cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
    include_directories: core_includes,
    dependencies: [mpi, threads],
    name_prefix: '',
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: install_root / 'lib/lamina',
  )
else
  message('Found no MPI, so this build runs as one process only.')
endif
