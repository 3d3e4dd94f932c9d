suites += {'train': files('config_test.cpp', 'trainer_test.cpp')}
