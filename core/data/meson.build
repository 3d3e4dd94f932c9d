core_sources += files(
  'load.cpp',
)
