# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: /tmp/lamina-release/table.csv
  target: fresh
  validation: 0.4
  test: null
  split_seed: 0
  task: classification
  positive: "no"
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
  normalize: {type: Robust}
  normalize_target: {type: None}
  max_categories: 100000
  target_statistics: true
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
  - {type: Embedding, embedding_dim: 8, init: {type: Normal, mean: 0.0, std: 0.05}}
  - {type: MixedEmbedding, embedding_dim: 8, terms: 32, ramps: 0.1, waves: 0.0, sigma: 0.2, negative_slope: 1.0}
  - {type: Members, count: 2}
  - {type: MemberScale, mean: 0.0, deviation: 1.0}
  - {type: Linear, units: 4, bias: true, init: null, bias_init: null}
  - {type: ReLU}
  - {type: Dropout, p: 0.1, rescale: train}
  - {type: MemberLinear, units: 2, bias: true, init: null, bias_init: null}
loss: {type: CrossEntropy, label_smoothing: 0.01, class_weights: null}
optimizer: {type: AdamW, lr: 0.0025, betas: [0.9, 0.99], eps: 1.0e-08, weight_decay: 1.0}
schedule: {type: Cosine, eta_min: 0.0, warmup_epochs: 0.6, momentum_from: null, momentum_epochs: 10}
pretrain: null
train:
  epochs: 12
  epoch_factor: null
  batch_size: 8
  shuffle: true
  monitor: null
  patience: 12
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
calibrate: true
threshold: f1
