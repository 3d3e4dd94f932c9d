data: {train: table.csv, target: sales, features: [size], validation: 0.25}
model: [{type: Linear, bias: false, name: only}]
optimizer: {type: SGD}
train: {epochs: 3, batch_size: 12, checkpoint_seconds: 0}
sweep:
  method: tpe
  trials: 4
  round_size: 2
  prune: halving
  space:
    optimizer.lr: {log_uniform: [0.01, 0.1]}
    optimizer.momentum: [0, 0.5]
