project(
  'lamina', 'cpp',
  version: '1.0.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'optimization=2', 'debug=false'],
)

cpp = meson.get_compiler('cpp')
if cpp.get_id() == 'gcc' and cpp.version().version_compare('>=13')
  # These two misfire on a lookup by a temporary key, and on a braced list within a conditional expression.
  add_project_arguments('-Wno-dangling-reference', '-Wno-dangling-pointer', language: 'cpp')
endif
fmt = dependency('fmt')
if fmt.version().version_compare('>=11')
  # fmt::format has moved out of the light <fmt/core.h>.
  fmt = declare_dependency(dependencies: fmt, compile_args: ['-include', 'fmt/format.h'])
endif
threads = dependency('threads')
dl = dependency('dl')

subdir('core')

# The runner looks for these in the layers and losses folders beside its own.
built_in_plugins = []
plugin_settings = {
  'dependencies': sdk,
  'name_prefix': '',
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': 'lib/lamina/plugins',
}
subdir('layers')
subdir('losses')

# With the build folder in PKG_CONFIG_PATH, pkg-config finds the SDK of this checkout.
configure_file(input: sdk_description, output: 'lamina-uninstalled.pc', configuration: sdk_facts + {
  'runner': 'runner/runner',
  'headers': run_command('realpath', '--relative-to', meson.project_build_root(), sdk_folder, check: true).stdout().strip(),
})

subdir('runner')

# The runner finds its plugins and the SDK from its own place, so the folders within the prefix are fixed.
install_subdir(
  'configs',
  install_dir: 'share/lamina',
  exclude_directories: ['bench', 'corpus', 'runs'],
)
install_data(
  'examples/Makefile', 'examples/digits.yaml', 'examples/log_cosh.cpp', 'examples/rms_norm.cpp',
  'examples/scale_shift.cpp', 'examples/swish.cpp',
  install_dir: 'share/lamina/examples',
)
install_data('scripts/speech_corpus.py', install_dir: 'share/lamina/scripts')
install_data('LICENSE', 'NOTICE', 'README.md', install_dir: 'share/lamina')
install_subdir('docs', install_dir: 'share/lamina')

subdir('benchmarks')
subdir('tests')
