suites += {'engine': files('engine_test.cpp', 'fixture.cpp', 'random_test.cpp')}
