data:
  train: table.csv
  target: [depth, label]
  missing: [-200]
model:
- {type: Linear, units: 4, name: first}
- {type: Tanh, name: left}
- {type: Linear, share: first, from: input}
- {type: SiLU, name: right}
- type: Concat
  from: [left, right]
  name: both
- {type: Linear, name: value}
- {type: Linear, name: kind, from: both}
loss:
- {type: GaussianNLL, output: value, target: depth}
- {type: Focal, output: kind, target: label, weight: 0.5}
optimizer:
  type: Lion
  lr: 0.005
  groups:
  - layers: [first]
    lr_scale: 0.5
train: {epochs: 12, batch_size: 8, precision: fp64, ema: 0.8}
