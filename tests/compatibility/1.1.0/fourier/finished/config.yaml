# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/table.csv
  target: size
  validation: 0.1
  test: null
  split_seed: 0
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
  missing: [-200]
  label_map: null
  normalize: {type: Standard}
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
  - {type: FourierFeatures, frequencies: 3, sigma: 0.1}
  - {type: Linear, units: 4, bias: false, init: null, bias_init: null}
  - {type: BatchNorm, eps: 1.0e-05, momentum: 0.1, affine: true}
  - {type: Tanh}
  - {type: Dropout, p: 0.5, rescale: train}
  - {type: Linear, units: 1, bias: true, init: null, bias_init: null}
loss: {type: MSE}
optimizer: {type: AdamW, lr: 0.02, betas: [0.9, 0.999], eps: 1.0e-08, weight_decay: 0.01}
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
