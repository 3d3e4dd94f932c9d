# OpenBLAS is opened on demand, so only its header and its folder are needed here.
openblas = dependency('openblas')
core_dependencies += declare_dependency(
  link_with: static_library(
    'lamina_cpu',
    files(
      'batch.cpp', 'blas.cpp', 'chain.cpp', 'cpu_device.cpp', 'cpu_engine.cpp', 'cpu_rbm.cpp', 'embedding.cpp',
      'noise.cpp', 'product.cpp', 'small_products.cpp', 'statistics.cpp', 'update.cpp',
    ),
    cpp_args: '-DLAMINA_OPENBLAS_FOLDER="@0@"'.format(openblas.get_variable('libdir')),
    include_directories: core_includes,
    dependencies: [fmt, sdk, openblas.partial_dependency(compile_args: true)],
  ),
)
