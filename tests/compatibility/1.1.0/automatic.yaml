data:
  train: table.csv
  target: fresh
  missing: [-200]
  validation: 0.4
  positive: 'no'
model: {width: 4, depth: 1, members: 2}
threshold: f1
train: {epochs: 12, patience: 12, batch_size: 8, precision: fp64}
