# The two -f flags change no result, and let the compiler vectorise formulas that select or take a root.
plugin_flags = ['-O3', '-fno-math-errno', '-fno-trapping-math']
sdk = declare_dependency(include_directories: include_directories('.'), compile_args: plugin_flags)
