if get_option('fuzz')
  subdir('fuzz')
endif

gtest = dependency('gtest', main: true, required: get_option('tests'))
if not gtest.found()
  subdir_done()
endif

# Each folder adds one suite: its name and its sources.
suites = {}
subdir('data')
subdir('train')
subdir('sweep')
subdir('engine')
subdir('plugins')
subdir('property')
subdir('api')
subdir('hosts')

foreach name, sources : suites
  program = executable(
    name + '_tests', sources,
    dependencies: [core, gtest],
    # Test code is not hot, and compiles several times faster without the optimiser.
    override_options: ['optimization=0'],
    build_by_default: false,
  )
  settings = {'depends': built_in_plugins + core_modules, 'workdir': meson.project_source_root(), 'timeout': 1800}
  test(name, program, kwargs: settings)
  if name == 'engine' and has_cuda
    # Hopper would otherwise never run the kernels that all other GPUs use.
    test(
      'portable_kernels', program,
      args: '--gtest_filter=*GpuPath.Matches*:*GpuPath.Predicts*:*GpuPlantedBug.Fails*',
      env: {'LAMINA_PORTABLE': '1'},
      # Two runs of one program at the same time would choose the same name for their reports.
      is_parallel: false,
      priority: -1,
      kwargs: settings,
    )
  endif
endforeach
