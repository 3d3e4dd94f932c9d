# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/table.csv
  target: label
  validation: 0.1
  test: 0.2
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
  weight: weight
  missing: [-200]
  label_map: null
  normalize: {type: Standard}
  normalize_target: {type: None}
  max_categories: 100000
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
  - {type: Embedding, embedding_dim: 2, init: null}
  - {type: Linear, name: hidden, units: 6, bias: false, init: null, bias_init: null}
  - {type: BatchNorm, eps: 1.0e-05, momentum: 0.1, affine: true}
  - type: Residual
    layers:
      - {type: LayerNorm, eps: 1.0e-05, elementwise_affine: true, bias: true}
      - {type: PReLU, init: 0.25, per_column: false}
      - {type: Dropout, p: 0.5, rescale: train}
      - {type: Linear, units: 6, bias: true, init: null, bias_init: null}
  - {type: Linear, units: 3, bias: true, init: null, bias_init: null}
  - {type: Softmax}
loss:
  type: CrossEntropy
  label_smoothing: 0.0
  class_weights: [1.1666666666666667, 0.8235294117647058, 1.0769230769230769]
optimizer: {type: AdamW, lr: 0.02, betas: [0.9, 0.999], eps: 1.0e-08, weight_decay: 0.01}
schedule: {type: Cosine, eta_min: 0.0, warmup_epochs: 1.0, momentum_from: null, momentum_epochs: 10}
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
  precision: fp32
  init_from: null
  freeze: []
  clip_norm: null
  ema: null
  fusion: true
  checkpoint_seconds: 0.0
  tensorboard: false
calibrate: null
threshold: null
