# The Fashion-MNIST model, on random rows.
# Write its data with: python3 benchmarks/make_data.py fashion
data:
  train: {inputs: data/fashion_inputs.npy, targets: data/fashion_targets.npy}
  validation: 0
  normalize: None
model:
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1}
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1}
  - Linear
loss: CrossEntropy
optimizer: {type: Adam, lr: 1e-3}
train: {epochs: 50, batch_size: 256}
