data:
  train: table.csv
  target: label
  test: 0.2
  missing: [-200]
  weight: weight
model:
- {type: Embedding, embedding_dim: 2}
- {type: Linear, units: 6, name: hidden, bias: false}
- BatchNorm
- type: Residual
  layers: [LayerNorm, PReLU, Dropout, Linear]
- Linear
- Softmax
loss: {type: CrossEntropy, class_weights: balanced}
optimizer: {type: AdamW, lr: 0.02}
schedule: {type: Cosine, warmup_epochs: 1}
train: {epochs: 12, batch_size: 8, precision: fp32}
