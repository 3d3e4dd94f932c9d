built_in_layers = [
  'add',
  'batch_norm',
  'binary',
  'dropout',
  'elu',
  'embedding',
  'fourier_features',
  'gaussian_noise',
  'gelu',
  'input_skip',
  'layer_norm',
  'leaky_relu',
  'linear',
  'maxout',
  'members',
  'mixed_embedding',
  'multiply',
  'numeric_embeddings',
  'prelu',
  'relu',
  'residual',
  'sigmoid',
  'silu',
  'sine',
  'softmax',
  'softplus',
  'swiglu',
  'tanh',
]

foreach name : built_in_layers
  built_in_plugins += shared_module(name, name + '.cpp', kwargs: plugin_settings)
endforeach
