data: {train: table.csv, target: [sales, size], ignore: [day], normalize: Quantile, missing: [-200], test: 0.2}
model:
  - {type: Embedding, embedding_dim: 1}
  - {type: PiecewiseLinearEmbedding, embedding_dim: 1, bins: 2}
  - &narrow {type: Linear, units: 2, init: {type: Uniform, low: -1, high: 1}}
  - {type: Residual, name: block, layers: [LayerNorm, {<<: *narrow, bias: false}, PReLU]}
  - Linear
loss: {type: Quantile, quantiles: [0.1, 0.9]}
train: {epochs: 1, clip_norm: 1, freeze: [0]}
#set model.block.layers.2.per_column=true
#set optimizer={type: AdamW, betas: [0.8, 0.9]}
