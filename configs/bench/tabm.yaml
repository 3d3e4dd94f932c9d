# TabM: 32 members that share their matrices, on piecewise-linear embeddings of 20 numbers.
# Write its data with: python3 benchmarks/make_data.py tabm
data:
  train: {inputs: data/tabm_inputs.npy, targets: data/tabm_targets.npy}
  validation: 0
  normalize: None
model:
  - {type: PiecewiseLinearEmbedding, embedding_dim: 16, bins: 48}
  - {type: Members, count: 32}
  - {type: MemberScale, mean: 0, deviation: 1}
  - {type: Linear, units: 512, bias: false}
  - MemberScale
  - MemberBias
  - ReLU
  - {type: Dropout, p: 0.1}
  - MemberScale
  - {type: Linear, units: 512, bias: false}
  - MemberScale
  - MemberBias
  - ReLU
  - {type: Dropout, p: 0.1}
  - MemberLinear
loss: CrossEntropy
optimizer: {type: AdamW, lr: 1e-3, weight_decay: 0.01}
train: {epochs: 100, batch_size: 256}
