# Four of the example plugins in one model. Build them first, with `make`.
plugins: [swish.so, rms_norm.so, scale_shift.so, log_cosh.so]
data:
  train: ../configs/data/digits.csv
  target: label
  task: classification
  test: 0.2
model:
  - ScaleShift
  - {type: Linear, units: 128}
  - RMSNorm
  - {type: Swish, beta: 1.5}
  - Linear
  - Softmax
loss: LogCosh
optimizer: {type: Adam, lr: 3e-3}
train: {epochs: 30, batch_size: 64}
