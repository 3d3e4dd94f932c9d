core_sources += files('abi_layout.cpp', 'library.cpp', 'registry.cpp')
