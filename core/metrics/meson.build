core_sources += files(
  'metrics.cpp',
  'summary.cpp',
)
