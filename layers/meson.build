built_in_layers = [
  'binary',
  'dropout',
  'linear',
  'relu',
  'sigmoid',
  'softmax',
]

foreach name : built_in_layers
  built_in_plugins += shared_module(name, name + '.cpp', kwargs: plugin_settings)
endforeach
