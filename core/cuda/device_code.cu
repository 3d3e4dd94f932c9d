// All that nvcc compiles, as one translation unit. nvcc parses the headers three times for each unit, which takes
// longer than compiling the kernels does.

#include "cuda/cuda_rbm.cu"
#include "cuda/device_work.cu"
#include "cuda/scaled_windows.cu"
