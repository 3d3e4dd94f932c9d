suites += {'data': files('dataset_test.cpp', 'readers_test.cpp', 'streaming_test.cpp')}
