# California house prices, with a learned embedding of each numeric column. docs/defaults.md says where to get the file.
data:
  train: housing.csv
  target: median_house_value
  test: 0.2
  normalize: Quantile
model:
  - {type: PeriodicEmbedding, embedding_dim: 16, frequencies: 24, sigma: 0.5, name: embed}
  - {type: Linear, units: 128}
  - ReLU
  - {type: Dropout, p: 0.1}
  - {type: Linear, units: 128}
  - ReLU
  - {type: Dropout, p: 0.1}
  - Linear
loss: MSE
optimizer: {type: AdamW, lr: 3e-3, weight_decay: 0.1}
schedule: {type: Cosine, warmup_epochs: 2}
train: {epochs: 40, batch_size: 256}
