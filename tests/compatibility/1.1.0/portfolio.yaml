data:
  train: table.csv
  target: size
  missing: [-200]
  normalize: Robust
model:
- {type: Linear, units: 4}
- SwiGLU
- Linear
loss: MSE
optimizer: RMSprop
train: {epochs: 40, batch_size: 8, precision: fp64}
sweep:
  folds: 2
  ensemble: greedy
  portfolio:
  - {optimizer.lr: 0.003, model.0.units: 2}
  - {optimizer.lr: 0.006, model.0.units: 4}
  - {optimizer.lr: 0.009000000000000001, model.0.units: 6}
  - {optimizer.lr: 0.012, model.0.units: 8}
  - {optimizer.lr: 0.015, model.0.units: 10}
  - {optimizer.lr: 0.018000000000000002, model.0.units: 12}
