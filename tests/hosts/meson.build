suites += {'hosts': files('gemm_test.cpp', 'hosts_test.cpp') + (has_cuda ? files('compiler_test.cpp') : [])}
