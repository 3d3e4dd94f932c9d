# California house prices, by an ensemble of the best of a cross-validated search. Every row outside the test set trains
# nine members in ten. docs/defaults.md says where to get the file.
data:
  train: housing.csv
  target: median_house_value
  test: 0.2
  normalize: Quantile
model:
  - {type: PeriodicEmbedding, embedding_dim: 16, frequencies: 24, sigma: 2.5, name: embed}
  - &hidden {type: Linear, units: 128}
  - ReLU
  - &drop {type: Dropout, p: 0.25}
  - *hidden
  - ReLU
  - *drop
  - *hidden
  - ReLU
  - *drop
  - Linear
loss: {type: Huber, delta: 0.5}
optimizer: {type: AdamW, lr: 0.01, weight_decay: 0.13}
schedule: {type: Cosine, warmup_epochs: 2}
train: {epochs: 80, batch_size: 256}
sweep:
  method: random
  trials: 16
  folds: 10
  space:
    model.embed.sigma: {log_uniform: [1.5, 4]}
    optimizer.lr: {log_uniform: [6e-3, 1.5e-2]}
    optimizer.weight_decay: {log_uniform: [0.08, 0.2]}
  ensemble: 40
