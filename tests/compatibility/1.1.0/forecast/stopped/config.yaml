# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/series.csv
  target: units
  validation: 0.3
  test: null
  split_seed: 0
  task: regression
  positive: null
  features: null
  ignore: null
  categorical: null
  group: shop
  time: day
  window: {lags: 7, horizon: 2, gaps: split, season: 7, scale: window}
  future: null
  static: null
  audio: null
  weight: null
  missing: null
  label_map: null
  normalize: {type: Standard}
  normalize_target: {type: None}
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
effort: null
model:
  - {type: Linear, units: 4, bias: true, init: null, bias_init: null}
  - {type: Tanh}
  - {type: Linear, units: 2, bias: true, init: null, bias_init: null}
loss: {type: MSE}
optimizer: {type: Adam, lr: 0.01, betas: [0.9, 0.999], eps: 1.0e-08, weight_decay: 0.0}
schedule: {type: Constant, warmup_epochs: 0.0, momentum_from: null, momentum_epochs: 10}
pretrain: null
train:
  epochs: 12
  epoch_factor: null
  batch_size: 4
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
threshold: null
