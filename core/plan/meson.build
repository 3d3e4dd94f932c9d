core_sources += files('plan.cpp')
