# A small classifier: bound by latency.
# Write its data with: python3 benchmarks/make_data.py tabular
data:
  train: {inputs: data/tabular_inputs.npy, targets: data/tabular_targets.npy}
  validation: 0
  normalize: None
model:
  - {type: Linear, units: 128}
  - ReLU
  - {type: Linear, units: 128}
  - ReLU
  - Linear
loss: CrossEntropy
optimizer: {type: Adam, lr: 1e-3}
train: {epochs: 100, batch_size: 256}
