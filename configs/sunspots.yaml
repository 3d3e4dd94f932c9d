# Forecasts the yearly sunspot number from the 30 years before, with the network of K. Kutza (1996).
# Ten seeds as one sweep: --set 'sweep={method: grid, seeds: 10}'
seed: 1
data:
  train: data/sunspots.csv
  target: SUNACTIVITY
  time: YEAR
  window: {lags: 30, horizon: 1}
  validation: {from: 1880, to: 1959}
  test: {from: 1960, to: 1979}
  # The bounds are those of 1700 to 1979, as in the original. Without them, they come from the training years.
  normalize: &scale {type: MinMax, range: [0.1, 0.9], bounds: [0, 190.2]}
  normalize_target: *scale
model:
  - {type: Linear, units: 10, name: hidden, init: &start {type: Uniform, low: -0.5, high: 0.5}}
  - Sigmoid
  - {type: Linear, name: output, init: *start}
  - Sigmoid
loss: MSE
optimizer: {type: SGD, lr: 0.025, momentum: 0.5}
train: {epochs: 10000, batch_size: 1, validate_every: 10, patience: 2000, precision: fp64}
