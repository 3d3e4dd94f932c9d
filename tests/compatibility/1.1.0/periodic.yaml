data:
  train: table.csv
  target: size
  missing: [-200]
model:
- {type: Embedding, embedding_dim: 2}
- {type: PeriodicEmbedding, embedding_dim: 3, frequencies: 2}
- {type: Linear, units: 4, bias: false}
- BatchNorm
- Tanh
- Dropout
- Linear
loss: MSE
optimizer: {type: AdamW, lr: 0.02}
train: {epochs: 12, batch_size: 8, precision: fp64}
