data:
  train: table.csv
  target: sales
  features: [size, open]
  time: day
  group: shop
  window: {lags: 2, horizon: 2}
  validation: {from: 2024-02-29}
  normalize: &scale {type: MinMax, range: [0.1, 0.9]}
  normalize_target: *scale
model: [{type: FourierFeatures, frequencies: 2}, Linear, InputSkip]
loss: Huber
train: {epochs: 1, precision: fp64}
