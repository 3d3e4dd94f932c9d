core_sources += files(
  'device_choice.cpp',
  'explanation.cpp',
  'hidden_layer.cpp',
  'loaded_model.cpp',
  'row_gradient.cpp',
  'row_predictor.cpp',
  'setup.cpp',
  'single_run.cpp',
  'sound_inference.cpp',
  'sweep_run.cpp',
  'table_inference.cpp',
  'training.cpp',
)
