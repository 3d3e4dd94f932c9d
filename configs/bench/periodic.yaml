# A regression on periodic embeddings of 20 numbers.
# Write its data with: python3 benchmarks/make_data.py periodic
data:
  train: {inputs: data/periodic_inputs.npy, targets: data/periodic_targets.npy}
  validation: 0
  normalize: None
model:
  - {type: PeriodicEmbedding, embedding_dim: 8, frequencies: 16}
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1}
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1}
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1}
  - Linear
loss: MSE
optimizer: {type: AdamW, lr: 1e-3, weight_decay: 0.01}
train: {epochs: 100, batch_size: 256}
