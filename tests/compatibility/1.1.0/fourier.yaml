data:
  train: table.csv
  target: size
  missing: [-200]
model:
- {type: FourierFeatures, frequencies: 3, sigma: 0.1}
- {type: Linear, units: 4, bias: false}
- BatchNorm
- Tanh
- Dropout
- Linear
loss: MSE
optimizer: {type: AdamW, lr: 0.02}
train: {epochs: 12, batch_size: 8, precision: fp64}
