core_sources += files(
  'metrics.cpp',
  'summary.cpp',
  'two_pass_auc.cpp',
)
