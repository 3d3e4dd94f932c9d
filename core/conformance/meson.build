core_sources += files('conformance.cpp', 'direct_checks.cpp', 'direct_run.cpp', 'job_checks.cpp', 'optimizer_checks.cpp', 'subject.cpp')
