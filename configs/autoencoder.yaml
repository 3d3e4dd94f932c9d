# Squeezes each 8 x 8 handwritten digit into 8 numbers, and back through the same weights.
# `runner predict --layer code` gives those numbers.
seed: 1
data:
  train: data/digits.csv
  task: reconstruction
  ignore: label
  validation: 0.1
  test: 0.2
  normalize: {type: Scale, divide_by: 16}
model:
  - {type: Linear, units: 128, name: outer}
  - SiLU
  - {type: Linear, units: 8, name: code}
  - {type: Linear, share: code}
  - SiLU
  - {type: Linear, share: outer}
loss: MSE
optimizer: {type: Adam, lr: 0.01}
schedule: Cosine
train: {epochs: 100, batch_size: 64}
