suites += {'train': files('config_test.cpp', 'curves_test.cpp', 'job_guess_test.cpp', 'trainer_test.cpp')}
