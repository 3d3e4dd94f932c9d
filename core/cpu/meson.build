core_dependencies += declare_dependency(
  link_with: static_library(
    'lamina_cpu',
    files(
      'batch.cpp', 'blas.cpp', 'chain.cpp', 'cpu_device.cpp', 'cpu_engine.cpp', 'cpu_rbm.cpp', 'cpu_row.cpp',
      'embedding.cpp', 'noise.cpp', 'orthogonalize.cpp', 'product.cpp', 'small_products.cpp', 'sparse_product.cpp',
      'statistics.cpp', 'update.cpp',
    ),
    include_directories: core_includes,
    dependencies: [fmt, sdk],
  ),
)

# Lamina's own copy of OpenBLAS, which is opened at the first large product.
openblas = dependency('openblas')
core_modules += shared_module(
  'blas', 'blas_module.cpp',
  include_directories: core_includes,
  dependencies: [
    openblas.partial_dependency(compile_args: true),
    cpp.find_library('openblas', static: true, dirs: openblas.get_variable('libdir')),
    threads,
    # Only an OpenMP build of OpenBLAS makes use of it.
    cpp.find_library('gomp', required: false),
  ],
  link_args: ['-Wl,--wrap=getenv,--wrap=malloc', '-Wl,--wrap=omp_get_max_threads', '-Wl,--exclude-libs,libopenblas.a'],
  name_prefix: '',
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: install_root / 'lib/lamina',
)
