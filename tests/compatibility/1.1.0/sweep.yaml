data:
  train: table.csv
  target: size
  test: 0.2
  normalize: Quantile
  missing: [-200]
model:
- {type: Linear, units: 2}
- Tanh
- Linear
loss: MSE
optimizer: Adam
train: {epochs: 40, batch_size: 8, precision: fp64}
sweep:
  method: tpe
  trials: 16
  round_size: 4
  space:
    optimizer.lr:
      log_uniform: [0.001, 0.1]
    model.1: [Tanh, SiLU]
  ensemble: 2
