# A tiny model, one row at a time: bound by latency.
# Write its data with: python3 benchmarks/make_data.py sunspots
data:
  train: {inputs: data/sunspots_inputs.npy, targets: data/sunspots_targets.npy}
  validation: 0
  normalize: None
  normalize_target: None
model:
  - {type: Linear, units: 10}
  - Sigmoid
  - Linear
loss: MSE
optimizer: {type: SGD, lr: 1e-3, momentum: 0.9}
train: {epochs: 2000, batch_size: 1, precision: fp32}
