# Classifies 8 x 8 handwritten digits with one hidden layer.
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
  - {type: Dropout, p: 0.2, name: drop}
  - Linear
  - Softmax
loss: {type: CrossEntropy, label_smoothing: 0.05}
optimizer: {type: Adam, lr: 0.02}
schedule: Cosine
train: {epochs: 100, batch_size: 64}
