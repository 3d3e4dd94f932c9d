// All that nvcc compiles, as one unit. It reads the headers three times for each unit, which takes longer than the
// kernels do.

#include "cuda/cuda_rbm.cu"
#include "cuda/device_work.cu"
#include "cuda/scaled_windows.cu"
