data: {train: table.csv, target: kind, weight: weight, validation: 0.25}
model: [{type: Linear, units: 2, name: hidden}, BatchNorm, ReLU, {type: Dropout, p: 0.2}, Linear]
loss: {type: CrossEntropy, class_weights: balanced}
optimizer: {type: Adam, lr: 0.01}
schedule: {type: OneCycle}
train: {epochs: 4, batch_size: 8, patience: 3}
