core_sources += files('error.cpp', 'parallel.cpp')
