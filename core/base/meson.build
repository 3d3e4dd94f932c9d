core_sources += files('error.cpp', 'files.cpp', 'json.cpp', 'log.cpp', 'options.cpp', 'parallel.cpp', 'value.cpp')
core_dependencies += dependency('nlohmann_json')
