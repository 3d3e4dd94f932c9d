core_sources += files(
  'builder.cpp',
  'embedding.cpp',
  'feature_tensor.cpp',
  'initializer.cpp',
  'instance.cpp',
  'layer_names.cpp',
  'model.cpp',
  'model_file.cpp',
  'safetensors.cpp',
  'sharing.cpp',
  'structure.cpp',
  'trace.cpp',
)
