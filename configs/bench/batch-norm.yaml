# A classifier with BatchNorm in each hidden layer.
# Write its data with: python3 benchmarks/make_data.py tabular
data:
  train: {inputs: data/tabular_inputs.npy, targets: data/tabular_targets.npy}
  validation: 0
  normalize: None
model:
  - {type: Linear, units: 256}
  - BatchNorm
  - ReLU
  - {type: Dropout, p: 0.1}
  - {type: Linear, units: 256}
  - BatchNorm
  - ReLU
  - {type: Dropout, p: 0.1}
  - Linear
loss: CrossEntropy
optimizer: {type: AdamW, lr: 1e-3, weight_decay: 0.01}
train: {epochs: 100, batch_size: 256}
