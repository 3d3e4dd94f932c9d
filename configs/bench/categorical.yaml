# A classifier of 12 numbers and 8 embedded categories.
# Write its data with: python3 benchmarks/make_data.py categorical
data:
  train: {inputs: data/categorical_inputs.npy, targets: data/categorical_targets.npy}
  categorical: [12, 13, 14, 15, 16, 17, 18, 19]
  validation: 0
  normalize: None
model:
  - {type: Embedding, embedding_dim: 8}
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1}
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1}
  - Linear
loss: CrossEntropy
optimizer: {type: AdamW, lr: 1e-3, weight_decay: 0.01}
train: {epochs: 100, batch_size: 256}
