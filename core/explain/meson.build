core_sources += files('importance.cpp', 'mixer.cpp', 'shapley.cpp')
