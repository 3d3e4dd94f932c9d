core_sources += files(
  'budget.cpp',
  'load.cpp',
)
