# Only the CUDA runtime is linked, and statically: it finds the driver by itself, so the program starts without one.
# NVRTC and cuBLASLt are opened when a run needs them.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
has_cuda = nvcc.found()
if has_cuda
  # Meson's own version check would read the year of nvcc's copyright line.
  cuda_release = run_command(nvcc, '--version', check: true).stdout().split('release ')[1].split(',')[0]
  has_cuda = get_option('cuda').require(cuda_release.version_compare('>=12.8'), error_message: 'CUDA ' + cuda_release + ' is older than 12.8').allowed()
endif
if not has_cuda
  message('Found no CUDA Toolkit of version 12.8 or later, so this build is CPU-only.')
  core_sources += files('without_cuda.cpp')
  subdir_done()
endif

fs = import('fs')
toolkit = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
foreach root : [toolkit / 'targets' / host_machine.cpu_family() + '-linux', toolkit / 'targets' / 'sbsa-linux']
  if fs.is_dir(root)
    toolkit = root
  endif
endforeach
cuda_folder = toolkit / (fs.is_dir(toolkit / 'lib64') ? 'lib64' : 'lib')
cuda_runtime = declare_dependency(
  compile_args: ['-isystem', toolkit / 'include'],
  dependencies: [cpp.find_library('cudart_static', dirs: cuda_folder), cpp.find_library('rt'), dl, threads],
)

# Each code also serves the later GPUs of its major version. Any other compiles the PTX, which needs a driver as new as
# the toolkit.
nvcc_flags = [
  '-std=c++20', '-O2', '--extended-lambda', '-Xcompiler=-fPIC', '--Werror=all-warnings',
  '-gencode=arch=compute_75,code=[compute_75,sm_75,sm_80,sm_90,sm_100,sm_120]',
  '-I' + meson.current_source_dir() / '..', '-I' + meson.current_source_dir() / '../include',
]
device_code = custom_target(
  input: 'device_code.cu',
  output: 'device_code.o',
  depfile: 'device_code.d',
  command: [nvcc, nvcc_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)

embedded_headers = custom_target(
  input: files(
    '../engine/portable/streams.h',
    '../engine/portable/update.h',
    '../include/lamina/declare.h',
    '../include/lamina/detail/dual.h',
    '../include/lamina/detail/platform.h',
    '../include/lamina/detail/scalar.h',
    '../include/lamina/embedding.h',
    '../include/lamina/general.h',
    '../include/lamina/kernels.h',
    '../include/lamina/loss.h',
    '../include/lamina/math.h',
    '../include/lamina/optimizer.h',
    '../include/lamina/pointwise.h',
    '../include/lamina/random.h',
    '../include/lamina/row.h',
    '../plan/padding.h',
    'kernels/chain.cuh',
    'kernels/context.cuh',
    'kernels/embedding.cuh',
    'kernels/embedding_gradient.cuh',
    'kernels/fragment_site.cuh',
    'kernels/fused_product.cuh',
    'kernels/head.cuh',
    'kernels/hopper.cuh',
    'kernels/layered.cuh',
    'kernels/memory.cuh',
    'kernels/mma.cuh',
    'kernels/operand_ring.cuh',
    'kernels/overlapped_product.cuh',
    'kernels/resident.cuh',
    'kernels/row_site.cuh',
    'kernels/run.h',
    'kernels/split_product.cuh',
    'kernels/split_weight.h',
    'kernels/statistics.cuh',
    'kernels/step_rule.cuh',
    'kernels/strip_product.cuh',
    'kernels/tile.cuh',
    'kernels/tile_feed.cuh',
    'kernels/tile_product.cuh',
    'kernels/update.cuh',
    'kernels/warpgroup.cuh',
    'kernels/weight_gradient.cuh',
  ),
  output: 'embedded_headers.cpp',
  command: [find_program('embed.py'), '@OUTPUT@', meson.current_source_dir() / '..', '@INPUT@'],
)

core_modules += executable(
  'nvrtc_worker', 'nvrtc_worker.cpp',
  cpp_args: ['-isystem', toolkit / 'include'],
  include_directories: core_includes,
  dependencies: dl,
  install: true,
  install_dir: install_root / 'lib/lamina',
)

core_sources += files(
  'codegen/chain.cpp',
  'codegen/embedding.cpp',
  'codegen/formula_tables.cpp',
  'codegen/fused_product.cpp',
  'codegen/head.cpp',
  'codegen/hopper_product.cpp',
  'codegen/instance.cpp',
  'codegen/layered.cpp',
  'codegen/optimizer.cpp',
  'codegen/plugin_source.cpp',
  'codegen/program.cpp',
  'codegen/program_writer.cpp',
  'codegen/resident.cpp',
  'codegen/statistics.cpp',
  'codegen/tasks.cpp',
  'codegen/tile_memory.cpp',
  'codegen/tile_pass.cpp',
  'codegen/tiled.cpp',
  'compile_ahead.cpp',
  'compiler.cpp',
  'cuda_device.cpp',
  'cuda_engine.cpp',
  'device_chunks.cpp',
  'device_model.cpp',
  'device_samples.cpp',
  'executor.cpp',
  'matmul.cpp',
  'matrix_map.cpp',
  'nccl.cpp',
  'orthogonalizer.cpp',
  'plugin_survey.cpp',
  'rank_sums.cpp',
  'runtime.cpp',
  'step_graphs.cpp',
  'step_rules.cpp',
  'validation.cpp',
)
core_sources += [device_code, embedded_headers]
folder_arguments += ['-isystem', toolkit / 'include', '-DLAMINA_CUDA_FOLDER="@0@"'.format(cuda_folder)]
core_dependencies += cuda_runtime.partial_dependency(link_args: true, links: true)
