suites += {'hosts': files('hosts_test.cpp') + (has_cuda ? files('compiler_test.cpp') : [])}
