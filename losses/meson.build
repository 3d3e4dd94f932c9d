built_in_losses = [
  'binary_cross_entropy',
  'cross_entropy',
  'focal',
  'gaussian_nll',
  'huber',
  'mae',
  'mse',
  'poisson',
  'quantile',
  'tweedie',
]

foreach name : built_in_losses
  built_in_plugins += shared_module(name, name + '.cpp', kwargs: plugin_settings)
endforeach
