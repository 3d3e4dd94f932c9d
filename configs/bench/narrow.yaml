# A narrow model at a huge batch: bound by the traffic of activations.
# Write its data with: python3 benchmarks/make_data.py narrow
data:
  train: {inputs: data/narrow_inputs.npy, targets: data/narrow_targets.npy}
  validation: 0
  normalize: None
  normalize_target: None
model:
  - {type: Linear, units: 64}
  - ReLU
  - {type: Linear, units: 64}
  - ReLU
  - {type: Linear, units: 64}
  - ReLU
  - Linear
loss: MSE
optimizer: {type: Adam, lr: 1e-3}
train: {epochs: 2000, batch_size: 262144}
