# The digits again, by the squared error between the softmax and each label's one-hot row.
seed: 1
data:
  train: data/digits.csv
  target: label
  validation: 0.1
  test: 0.2
  normalize: {type: Scale, divide_by: 16}
model:
  - {type: Linear, units: 128, name: hidden}
  - Sigmoid
  - Linear
  - Softmax
loss: MSE
optimizer: {type: Adam, lr: 0.01}
schedule: Cosine
train: {epochs: 100, batch_size: 64}
