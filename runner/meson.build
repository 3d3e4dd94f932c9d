runner_sources = files(
  'arguments.cpp',
  'bench_command.cpp',
  'check_command.cpp',
  'device_choice.cpp',
  'evaluate_command.cpp',
  'inference.cpp',
  'interrupts.cpp',
  'main.cpp',
  'plugins_command.cpp',
  'predict_command.cpp',
  'progress.cpp',
  'results.cpp',
  'schema_command.cpp',
  'setup.cpp',
  'single_run.cpp',
  'tables.cpp',
  'text.cpp',
  'train_command.cpp',
)

runner = executable('runner', runner_sources, dependencies: [core, dependency('CLI11')], install: true)
