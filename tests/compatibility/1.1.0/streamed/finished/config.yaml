# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/table.csv
  target: fresh
  validation: 0.1
  test: null
  split_seed: 0
  task: classification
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
  missing: null
  label_map: null
  normalize: {type: Standard}
  normalize_target: {type: None}
  max_categories: 128
  target_statistics: null
  memory: null
  chunk_rows: 16
  format: auto
  encoding: null
  delimiter: null
  decimal: null
  header: null
  skip_rows: null
  date_order: null
effort: null
model:
  - {type: Linear, units: 3, bias: true, init: null, bias_init: null}
  - {type: GELU, approximate: none}
  - {type: Linear, units: 1, bias: true, init: null, bias_init: null}
loss: {type: BinaryCrossEntropy, pos_weight: null, class_weights: null}
optimizer: {type: SGD, lr: 0.1, momentum: 0.0, weight_decay: 0.0, nesterov: false, form: velocity}
schedule: {type: Constant, warmup_epochs: 0.0, momentum_from: null, momentum_epochs: 10}
pretrain: null
train:
  epochs: 12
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
threshold: null
