core_sources += files(
  'calibration.cpp',
  'conformal.cpp',
  'curves.cpp',
  'decision.cpp',
  'error_scale.cpp',
  'metrics.cpp',
  'ranking.cpp',
  'selection.cpp',
  'summary.cpp',
  'two_pass_auc.cpp',
)
