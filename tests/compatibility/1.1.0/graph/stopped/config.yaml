# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/table.csv
  target: [depth, label]
  validation: 0.1
  test: null
  split_seed: 0
  task: null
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
  normalize_target: null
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
  - {type: Linear, name: first, units: 4, bias: true, init: null, bias_init: null}
  - {type: Tanh, name: left}
  - {type: Linear, units: 4, bias: true, init: null, bias_init: null, from: input, share: first}
  - {type: SiLU, name: right}
  - {type: Concat, name: both, from: [left, right]}
  - {type: Linear, name: value, units: 2, bias: true, init: null, bias_init: null}
  - {type: Linear, name: kind, units: 3, bias: true, init: null, bias_init: null, from: both}
loss:
  - {type: GaussianNLL, eps: 1.0e-06, output: value, target: depth, weight: 1.0, task: null, normalize_target: null}
  - type: Focal
    gamma: 2.0
    class_weights: null
    output: kind
    target: label
    weight: 0.5
    task: null
    normalize_target: null
optimizer:
  type: Lion
  lr: 0.005
  betas: [0.9, 0.99]
  weight_decay: 0.0
  groups:
    - {layers: [first], lr_scale: 0.5, weight_decay: null}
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
  ema: 0.8
  fusion: true
  checkpoint_seconds: 0.0
  tensorboard: false
calibrate: null
threshold: null
