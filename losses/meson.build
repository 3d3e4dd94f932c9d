built_in_losses = [
  'cross_entropy',
  'mse',
]

foreach name : built_in_losses
  built_in_plugins += shared_module(name, name + '.cpp', kwargs: plugin_settings)
endforeach
