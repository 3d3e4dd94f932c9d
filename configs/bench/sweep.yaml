# 256 copies of the tabular classifier, each with its own rate, on the same batches.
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
sweep:
  method: random
  trials: 256
  space:
    optimizer.lr: {log_uniform: [1e-4, 1e-2]}
  metric: train.loss
