# Written by Lamina, with every choice filled in. Running it repeats the run.
version: 1
seed: 0
plugins: []
data:
  train: {clean: /tmp/lamina-release/clean, noise: /tmp/lamina-release/noise.wav}
  target: null
  validation: 0.34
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
  audio:
    rate: 8000
    frame: 16
    hop: 8
    context: 1
    noise_frames: 6
    full_scale: 1.0
    target: gain
    floor_db: 40.0
    limit_gain: true
    snr: [5.0]
    mixes: 1
    lead_in: 0.02
    vary_speed: 0.0
    vary_level: 0.0
    vary_tilt: 0.0
  weight: null
  missing: null
  label_map: null
  normalize: null
  normalize_target: null
  max_categories: null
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
  - {type: Linear, units: 9, bias: true, init: null, bias_init: null}
  - {type: Sigmoid, gain: 1.0}
loss: {type: MSE}
optimizer: {type: Adam, lr: 0.01, betas: [0.9, 0.999], eps: 1.0e-08, weight_decay: 0.0}
schedule: {type: Constant, warmup_epochs: 0.0, momentum_from: null, momentum_epochs: 10}
pretrain: null
train:
  epochs: 12
  epoch_factor: null
  batch_size: 32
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
  checkpoint_seconds: 60.0
  tensorboard: false
calibrate: null
threshold: null
