engine_tests = files(
  'engine_test.cpp', 'fixture.cpp', 'random_test.cpp', 'ranks_test.cpp', 'rbm_test.cpp', 'sparse_test.cpp',
  'streaming_test.cpp',
)
if has_cuda
  engine_tests += files('gpu_cases.cpp', 'gpu_graph_cases.cpp', 'gpu_paths_test.cpp', 'gpu_table_cases.cpp')
endif
suites += {'engine': engine_tests}
