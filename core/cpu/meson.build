core_sources += files(
  'batch.cpp',
  'chain.cpp',
  'cpu_device.cpp',
  'cpu_engine.cpp',
  'cpu_rbm.cpp',
  'cpu_row.cpp',
  'embedding.cpp',
  'gemm.cpp',
  'noise.cpp',
  'orthogonalize.cpp',
  'product.cpp',
  'slices.cpp',
  'sparse_product.cpp',
  'statistics.cpp',
  'update.cpp',
)
folder_arguments += plugin_flags
