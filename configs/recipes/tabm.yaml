# TabM (Gorishniy, Kotelnikov and Babenko, 2024): 32 networks that share their matrices, and each have their own scales,
# biases, head and loss. It serves any table:
#   runner --config configs/recipes/tabm.yaml --set data.train=FILE --set data.target=COLUMN
data:
  train: housing.csv
  target: median_house_value
  test: 0.2
  normalize: Quantile
model:
  - {type: Embedding, embedding_dim: 8}
  - {type: PiecewiseLinearEmbedding, embedding_dim: 16, bins: 48}
  - {type: Members, count: 32}
  - {type: MemberScale, mean: 0, deviation: 1}
  - &shared {type: Linear, units: 512, bias: false}
  - MemberScale
  - MemberBias
  - ReLU
  - &drop {type: Dropout, p: 0.1}
  - MemberScale
  - *shared
  - MemberScale
  - MemberBias
  - ReLU
  - *drop
  - MemberLinear
optimizer: {type: AdamW, lr: 2e-3, weight_decay: 3e-4}
train: {epochs: 100, batch_size: 256, patience: 16}
