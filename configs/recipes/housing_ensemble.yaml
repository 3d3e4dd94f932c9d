# California house prices, by an ensemble of the best of a cross-validated search. Every row outside the test set trains
# nine members in ten. docs/defaults.md says where to get the file.
data:
  train: housing.csv
  target: median_house_value
  test: 0.2
  normalize: Quantile
model:
  - {type: PeriodicEmbedding, embedding_dim: 24, frequencies: 32, sigma: 0.5, name: embed}
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1, name: drop1}
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1, name: drop2}
  - Linear
loss: MSE
optimizer: {type: AdamW, lr: 3e-3, weight_decay: 0.1}
schedule: {type: Cosine, warmup_epochs: 2}
train: {epochs: 80, batch_size: 256}
sweep:
  method: random
  trials: 16
  folds: 10
  space:
    model.embed.sigma: {log_uniform: [0.1, 1]}
    optimizer.lr: {log_uniform: [2e-3, 8e-3]}
  ensemble: 40
