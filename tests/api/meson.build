# This suite sees Lamina as any program does, through the shared library alone.
api_tests = executable(
  'api_tests', files('api_test.cpp'),
  include_directories: include_directories('../../core/include'),
  link_with: liblamina,
  dependencies: [gtest, threads],
  override_options: ['optimization=0'],
  build_by_default: false,
)
test('api', api_tests, depends: built_in_plugins + core_modules, workdir: meson.project_source_root(), timeout: 900)
