python_sources = [
  '__init__.py',
  '_arrow.py',
  '_call.py',
  '_columns.py',
  '_command.py',
  '_errors.py',
  '_estimators.py',
  '_labels.py',
  '_library.py',
  '_model.py',
  '_progress.py',
  '_tables.py',
  'py.typed',
]

# With these copies, the build's `python` folder in PYTHONPATH gives the package without an installation.
python_package = []
foreach source : python_sources
  python_package += import('fs').copyfile(source)
endforeach

if get_option('wheel')
  python.install_sources(python_sources, subdir: 'lamina')
endif
