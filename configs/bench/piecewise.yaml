# A classifier of 20 numbers with piecewise-linear embeddings, and 8 embedded categories.
# Write its data with: python3 benchmarks/make_data.py piecewise
data:
  train: {inputs: data/piecewise_inputs.npy, targets: data/piecewise_targets.npy}
  categorical: [20, 21, 22, 23, 24, 25, 26, 27]
  validation: 0
  normalize: None
model:
  - {type: Embedding, embedding_dim: 8}
  - {type: PiecewiseLinearEmbedding, embedding_dim: 16, bins: 48}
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
