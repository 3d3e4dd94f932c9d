# One body with two heads: one names the digit, and one fills in two pixels that the model is not shown.
seed: 1
data:
  train: data/digits.csv
  target: [label, pixel28, pixel36]
  validation: 0.1
  test: 0.2
  normalize: {type: Scale, divide_by: 16}
model:
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1, name: body}
  - {type: Linear, from: body, name: digit}
  - {type: Linear, from: body, name: pixels}
loss:
  - {type: CrossEntropy, output: digit, target: label}
  - {type: MSE, output: pixels, target: [pixel28, pixel36], weight: 0.5}
optimizer: {type: AdamW, lr: 0.01}
schedule: Cosine
train: {epochs: 40, batch_size: 64}
