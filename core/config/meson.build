core_sources += files('config.cpp', 'key_path.cpp', 'schema.cpp', 'specs.cpp', 'yaml_reader.cpp', 'yaml_writer.cpp')
core_dependencies += dependency('yaml-cpp')
