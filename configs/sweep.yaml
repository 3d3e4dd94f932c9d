# Searches for a good digit classifier, and saves the mean of the four best.
seed: 1
data:
  train: data/digits.csv
  target: label
  validation: 0.15
  test: 0.2
  normalize: {type: Scale, divide_by: 16}
model:
  - {type: Linear, units: 128, name: hidden}
  - ReLU
  - {type: Dropout, p: 0.2, name: drop}
  - Linear
loss: CrossEntropy
optimizer: {type: AdamW, lr: 0.01}
schedule: Cosine
train: {epochs: 40, batch_size: 64}
sweep:
  method: random
  trials: 48
  space:
    optimizer.lr: {log_uniform: [1e-3, 1e-1]}
    model.hidden.units: [64, 128, 256]
    model.1: [ReLU, GELU, Tanh]
    model.drop.p: {uniform: [0, 0.5]}
  ensemble: 4
