data:
  train: table.csv
  task: reconstruction
  missing: [-200]
model:
- {type: Linear, units: 6}
- Tanh
- {type: Linear, units: 3, name: code}
- Linear
loss: MSE
optimizer: {type: Muon, lr: 0.02}
schedule: {type: Plateau, patience: 1}
train: {epochs: 12, batch_size: 8, precision: fp64}
