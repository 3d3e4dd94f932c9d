core_sources += files('model_file.cpp', 'safetensors.cpp')
