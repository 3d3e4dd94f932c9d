core_sources += files('library.cpp', 'registry.cpp')
