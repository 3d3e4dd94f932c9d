core_sources += files(
  'chart.cpp',
  'forecast.cpp',
  'html.cpp',
  'image.cpp',
  'large_part.cpp',
  'leaderboard.cpp',
  'predictions.cpp',
  'report.cpp',
  'spectrograms.cpp',
  'summary.cpp',
  'sweep.cpp',
  'sweep_summary.cpp',
  'tables.cpp',
  'text.cpp',
)
core_dependencies += dependency('libpng')
