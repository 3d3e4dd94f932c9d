core_sources += files('export.cpp', 'forecast.cpp', 'graph.cpp', 'raw_inputs.cpp', 'scaling.cpp', 'smoothing.cpp')

# Only libonnx's message classes are linked: its operator schemas would slow every start.
onnx_proto = cpp.find_library('onnx_proto', required: get_option('onnx'))
protobuf = dependency('protobuf', required: get_option('onnx'))
if onnx_proto.found() and protobuf.found()
  core_sources += files('onnx_file.cpp')
  core_dependencies += [onnx_proto, protobuf]
else
  message('libonnx was not found, so this build cannot export to ONNX.')
  core_sources += files('without_onnx.cpp')
endif
