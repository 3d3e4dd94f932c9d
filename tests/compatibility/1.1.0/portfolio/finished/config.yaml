# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/table.csv
  target: size
  missing: [-200]
  normalize: {type: Robust}
  split_seed: 0
  validation: 0.1
  test: null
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
  - {type: Linear, units: 4}
  - SwiGLU
  - Linear
loss: {type: MSE}
optimizer: RMSprop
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
  checkpoint_seconds: 60.0
  tensorboard: false
calibrate: null
sweep:
  method: grid
  trials: null
  space: null
  portfolio:
    - {optimizer.lr: 0.003, model.0.units: 2}
    - {optimizer.lr: 0.006, model.0.units: 4}
    - {optimizer.lr: 0.009000000000000001, model.0.units: 6}
    - {optimizer.lr: 0.012, model.0.units: 8}
    - {optimizer.lr: 0.015, model.0.units: 10}
    - {optimizer.lr: 0.018000000000000002, model.0.units: 12}
  seeds: 1
  folds: 2
  metric: validation.rmse
  prune: none
  ensemble: greedy
  max_seconds: null
  round_size: 6
