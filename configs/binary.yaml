# The digits again, through hidden units that are 0 or 1. The sigmoid gives each unit's chance of a 1.
seed: 1
data:
  train: data/digits.csv
  target: label
  validation: 0.1
  test: 0.2
  normalize: {type: Scale, divide_by: 16}
model:
  - {type: Linear, units: 256, name: hidden}
  - Sigmoid
  - Binary
  - Linear
  - Softmax
loss: CrossEntropy
optimizer: {type: Adam, lr: 0.01}
schedule: Cosine
train: {epochs: 100, batch_size: 64}
