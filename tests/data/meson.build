suites += {'data': files(
  'dataset_test.cpp', 'file_pieces_test.cpp', 'formats_test.cpp', 'layout_test.cpp', 'parallel_test.cpp',
  'readers_test.cpp', 'sources_test.cpp', 'streaming_test.cpp',
)}
