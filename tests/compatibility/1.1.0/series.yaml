data:
  train: series.csv
  target: units
  time: day
  group: shop
  window: {lags: 4, horizon: 2}
  validation: 0.2
  test: 0.2
  normalize: MinMax
model:
- {type: Linear, units: 4}
- Tanh
- Linear
loss:
  type: Quantile
  quantiles: [0.2, 0.5]
optimizer: {type: SGD, lr: 0.05, momentum: 0.9}
train: {epochs: 12, batch_size: 4, precision: fp64}
