project(
  'lamina', 'cpp',
  version: '1.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'optimization=2', 'debug=false', 'unity=on', 'unity_size=100'],
)

cpp = meson.get_compiler('cpp')
if cpp.get_id() == 'gcc' and cpp.version().version_compare('>=13')
  # These two misfire on a lookup by a temporary key, and on a braced list within a conditional expression.
  add_project_arguments('-Wno-dangling-reference', '-Wno-dangling-pointer', language: 'cpp')
endif
if cpp.get_id() == 'gcc'
  # GCC takes the sources that a unity build includes for headers, which must not use their anonymous namespaces.
  add_project_arguments('-Wno-subobject-linkage', language: 'cpp')
endif
fmt = dependency('fmt')
if fmt.version().version_compare('>=11')
  # fmt::format has moved out of the light <fmt/core.h>.
  fmt = declare_dependency(dependencies: fmt, compile_args: ['-include', 'fmt/format.h'])
endif
threads = dependency('threads')
dl = dependency('dl')

# Lamina finds its parts from its own place, so the folders below this root are fixed. The root is the prefix, or in a
# wheel the Python package's folder.
install_root = ''
cuda_rpath = ''
if get_option('wheel')
  python = import('python').find_installation(pure: false)
  install_root = python.get_install_dir() / 'lamina'
  # NVIDIA's wheels put NVRTC and cuBLASLt here.
  cuda_rpath = '$ORIGIN/../../nvidia/cu13/lib'
endif

subdir('core')

# The runner looks for these in the folders of these names beside its own.
built_in_plugins = []
plugin_settings = {
  'dependencies': sdk,
  # A plugin embeds its own source file, so it is compiled as that file.
  'override_options': ['unity=off'],
  'name_prefix': '',
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': install_root / 'lib/lamina/plugins',
}
subdir('layers')
subdir('losses')
subdir('optimizers')

# With the build folder in PKG_CONFIG_PATH, pkg-config finds the SDK and the library of this checkout.
relative_headers = run_command('realpath', '--relative-to', meson.project_build_root(), sdk_folder, check: true).stdout().strip()
configure_file(input: sdk_description, output: 'lamina-uninstalled.pc', configuration: sdk_facts + {
  'runner': 'runner/runner',
  'headers': relative_headers,
})

configure_file(input: runtime_description, output: 'lamina-runtime-uninstalled.pc', configuration: {
  'version': meson.project_version(),
  'headers': relative_headers,
  'library': 'core/api',
})

subdir('runner')
subdir('python/lamina')
# The default target also builds the tests, where GoogleTest is installed.
alias_target('product', runner, liblamina, built_in_plugins, core_modules, python_package, manuals)

install_subdir(
  'configs',
  install_dir: install_root / 'share/lamina',
  exclude_directories: ['bench', 'corpus', 'runs'],
)
install_data(
  'examples/Makefile', 'examples/adagrad.cpp', 'examples/digits.yaml', 'examples/log_cosh.cpp', 'examples/rms_norm.cpp',
  'examples/bump_embedding.cpp', 'examples/scale_shift.cpp', 'examples/swiglu.cpp', 'examples/swish.cpp',
  'examples/scale_shift_kernels.cpp', 'examples/make_payments.py', 'examples/tables.ipynb',
  install_dir: install_root / 'share/lamina/examples',
)
install_subdir('examples/library', install_dir: install_root / 'share/lamina/examples')
install_data('scripts/speech_corpus.py', install_dir: install_root / 'share/lamina/scripts')
install_data('LICENSE', 'NOTICE', 'README.md', install_dir: install_root / 'share/lamina')
install_subdir('docs', install_dir: install_root / 'share/lamina')

subdir('benchmarks')
subdir('tests')
