# The two -f flags change no result, and let the compiler vectorise formulas that select or take a root.
plugin_flags = ['-O3', '-fno-math-errno', '-fno-trapping-math']
sdk = declare_dependency(include_directories: include_directories('.'), compile_args: plugin_flags)

sdk_folder = meson.current_source_dir()
sdk_description = files('lamina.pc.in')
sdk_facts = {'version': meson.project_version(), 'flags': ' '.join(plugin_flags)}
install_subdir('lamina', install_dir: install_root / 'include')
configure_file(
  input: sdk_description,
  output: 'lamina.pc',
  configuration: sdk_facts + {'headers': '../../include', 'runner': '../../bin/runner'},
  install_dir: install_root / 'share/pkgconfig',
)
