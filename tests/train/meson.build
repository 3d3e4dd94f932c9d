suites += {'train': files('config_test.cpp', 'curves_test.cpp', 'trainer_test.cpp')}
