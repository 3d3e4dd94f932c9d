core_sources += files(
  'embedding.cpp',
  'feature_tensor.cpp',
  'initializer.cpp',
  'instance.cpp',
  'model.cpp',
  'model_file.cpp',
  'repeat.cpp',
  'safetensors.cpp',
  'trace.cpp',
)
