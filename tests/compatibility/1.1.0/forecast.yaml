data:
  train: series.csv
  target: units
  time: day
  group: shop
  window: {lags: 7, horizon: 2, scale: window}
  validation: 0.3
model:
- {type: Linear, units: 4}
- Tanh
- Linear
loss: MSE
optimizer: {type: Adam, lr: 0.01}
train: {epochs: 12, batch_size: 4, precision: fp64}
