core_sources += files('without_cuda.cpp')
