property_tests = files('../engine/fixture.cpp', 'files_test.cpp', 'models_test.cpp', 'random_job.cpp')
if has_cuda
  property_tests += files('gpu_models_test.cpp')
endif
suites += {'property': property_tests}
