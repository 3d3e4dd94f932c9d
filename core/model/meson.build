core_sources += files(
  'initializer.cpp',
  'instance.cpp',
  'model.cpp',
  'model_file.cpp',
  'safetensors.cpp',
  'trace.cpp',
)
