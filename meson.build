project(
  'lamina', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'optimization=2', 'debug=false'],
)

cpp = meson.get_compiler('cpp')
fmt = dependency('fmt')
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
subdir('benchmarks')
subdir('tests')
