core_dependencies += [dependency('libdeflate'), dependency('libzip'), dependency('libutf8proc')]

core_sources += files(
  'cells.cpp',
  'dates.cpp',
  'disk.cpp',
  'file_bytes.cpp',
  'table.cpp',
  'text.cpp',
  'array/arrays.cpp',
  'csv/dialect.cpp',
  'csv/layout.cpp',
  'csv/reader.cpp',
  'csv/records.cpp',
  'csv/writer.cpp',
  'files/open.cpp',
  'files/zip.cpp',
  'libsvm/libsvm.cpp',
)
