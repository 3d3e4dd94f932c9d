# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/table.csv
  target: null
  validation: 0.1
  test: null
  split_seed: 0
  task: reconstruction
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
  missing: [-200]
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
  - {type: Linear, units: 6, bias: true, init: null, bias_init: null}
  - {type: Tanh}
  - {type: Linear, name: code, units: 3, bias: true, init: null, bias_init: null}
  - {type: Linear, units: 17, bias: true, init: null, bias_init: null}
loss: {type: MSE}
optimizer:
  type: Muon
  lr: 0.02
  weight_decay: 0.1
  momentum: 0.95
  nesterov: true
  eps: 1.0e-07
  ns_steps: 5
  adjust_lr_fn: original
  adamw_lr_scale: 1.0
  betas: [0.9, 0.999]
  adamw_eps: 1.0e-08
schedule:
  type: Plateau
  factor: 0.1
  patience: 1
  threshold: 0.0001
  cooldown: 0
  min_lr: 0.0
  warmup_epochs: 0.0
  momentum_from: null
  momentum_epochs: 10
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
  checkpoint_seconds: 0.0
  tensorboard: false
calibrate: null
threshold: null
