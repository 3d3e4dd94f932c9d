executable('one_row', 'one_row.cpp', include_directories: core_includes, link_with: liblamina, build_by_default: false)

if not has_cuda
  subdir_done()
endif

thrust_forms = custom_target(
  input: 'thrust_forms.cu',
  output: 'thrust_forms.o',
  depfile: 'thrust_forms.d',
  command: [
    nvcc, '-std=c++20', '-O2', '--extended-lambda', '-Xcompiler=-fPIC', '--Werror=all-warnings',
    '-gencode=arch=compute_75,code=[compute_75,sm_90]', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
  ],
)
executable('row_kernels', 'row_kernels.cpp', thrust_forms, dependencies: [core, cuda_runtime], build_by_default: false)
