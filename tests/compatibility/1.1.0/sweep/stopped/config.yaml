# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/table.csv
  target: size
  test: 0.2
  normalize: {type: Quantile}
  missing: [-200]
  split_seed: 0
  validation: 0.1
  task: regression
  positive: null
  features: null
  ignore: null
  categorical: null
  group: null
  time: null
  window: null
  future: null
  static: null
  audio: null
  weight: null
  label_map: null
  normalize_target: {type: Standard}
  max_categories: 128
  target_statistics: null
  memory: null
  chunk_rows: 0
  format: auto
  encoding: null
  delimiter: null
  decimal: null
  header: null
  skip_rows: null
  date_order: null
model:
  - {type: Linear, units: 2}
  - Tanh
  - Linear
loss: {type: MSE}
optimizer: Adam
schedule: {type: Constant, warmup_epochs: 0.0, momentum_from: null, momentum_epochs: 10}
train:
  epochs: 40
  epoch_factor: null
  batch_size: 8
  shuffle: true
  monitor: null
  patience: null
  refit: null
  validate_every: 1
  precision: fp64
  init_from: null
  freeze: []
  clip_norm: null
  ema: null
  fusion: true
  checkpoint_seconds: 0.0
  tensorboard: false
calibrate: null
sweep:
  method: tpe
  trials: 16
  space: {optimizer.lr: {log_uniform: [0.001, 0.1]}, model.1: [Tanh, SiLU]}
  portfolio: null
  seeds: 1
  folds: 1
  metric: validation.rmse
  prune: none
  ensemble: 2
  max_seconds: null
  round_size: 4
