core_sources += files(
  'autoregression.cpp',
  'cadence.cpp',
  'forecast.cpp',
  'series_kind.cpp',
  'timeline.cpp',
  'window.cpp',
  'windows.cpp',
)
