executable(
  'fuzzer', 'data_targets.cpp', 'harness.cpp', 'mutators.cpp', 'run_targets.cpp',
  cpp_args: '-DLAMINA_FUZZ_SAMPLES="@0@"'.format(meson.current_source_dir() / 'samples'),
  link_args: '-fsanitize=fuzzer',
  dependencies: core,
  override_options: ['optimization=0'],
  build_by_default: false,
)
