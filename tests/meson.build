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
  test(name, program, depends: built_in_plugins + core_modules, workdir: meson.project_source_root(), timeout: 1800)
endforeach
