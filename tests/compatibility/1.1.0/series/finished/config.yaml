# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/series.csv
  target: units
  validation: 0.2
  test: 0.2
  split_seed: 0
  task: regression
  positive: null
  features: null
  ignore: null
  categorical: null
  group: shop
  time: day
  window: {lags: 4, horizon: 2, gaps: split, season: 7, scale: global}
  future: null
  static: null
  audio: null
  weight: null
  missing: null
  label_map: null
  normalize: {type: MinMax, range: [0.0, 1.0], bounds: null}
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
effort: null
model:
  - {type: Linear, units: 4, bias: true, init: null, bias_init: null}
  - {type: Tanh}
  - {type: Linear, units: 4, bias: true, init: null, bias_init: null}
loss: {type: Quantile, quantiles: [0.2, 0.5]}
optimizer: {type: SGD, lr: 0.05, momentum: 0.9, weight_decay: 0.0, nesterov: false, form: velocity}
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
  checkpoint_seconds: 60.0
  tensorboard: false
calibrate: null
threshold: null
