runner_sources = files(
  'arguments.cpp',
  'bench_command.cpp',
  'check_command.cpp',
  'commands.cpp',
  'compare_command.cpp',
  'console.cpp',
  'evaluate_command.cpp',
  'explain_command.cpp',
  'export_command.cpp',
  'flags.cpp',
  'interrupts.cpp',
  'mpi_job.cpp',
  'output.cpp',
  'plugins_check_command.cpp',
  'plugins_command.cpp',
  'plugins_new_command.cpp',
  'predict_command.cpp',
  'schema_command.cpp',
  'train_command.cpp',
)

fs = import('fs')
configure_file(input: 'plugin_templates.h.in', output: 'plugin_templates.h', configuration: {
  'pointwise': fs.read('../examples/swish.cpp'),
  'row': fs.read('../examples/rms_norm.cpp'),
  'embedding': fs.read('../examples/bump_embedding.cpp'),
  'general': fs.read('../examples/scale_shift.cpp'),
  'loss': fs.read('../examples/log_cosh.cpp'),
  'optimizer': fs.read('../examples/adagrad.cpp'),
  'makefile': fs.read('../examples/Makefile'),
})

commands = declare_dependency(
  link_with: static_library(
    'lamina_commands', runner_sources,
    dependencies: [core, dependency('CLI11')],
    gnu_symbol_visibility: 'inlineshidden',
    override_options: cold_options,
  ),
  include_directories: include_directories('.'),
  dependencies: core,
)
runner = executable('runner', 'main.cpp', dependencies: commands, install_rpath: cuda_rpath, install: true, install_dir: install_root / 'bin')
install_symlink('lamina', pointing_to: 'runner', install_dir: install_root / 'bin')

subdir('manual')
