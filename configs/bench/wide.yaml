# A wide model at a large batch: bound by the matrix products.
# Write its data with: python3 benchmarks/make_data.py speech
data:
  train: {inputs: data/speech_inputs.npy, targets: data/speech_targets.npy}
  validation: 0
  normalize: None
  normalize_target: None
model:
  - {type: Linear, units: 2048}
  - Sigmoid
  - {type: Dropout, p: 0.1}
  - {type: Linear, units: 2048}
  - Sigmoid
  - {type: Dropout, p: 0.1}
  - {type: Linear, units: 2048}
  - Sigmoid
  - {type: Dropout, p: 0.1}
  - Linear
loss: MSE
optimizer: {type: SGD, lr: 1e-3, momentum: 0.9}
train: {epochs: 20, batch_size: 8192}
