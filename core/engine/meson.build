core_sources += files('common.cpp', 'general_pass.cpp')
