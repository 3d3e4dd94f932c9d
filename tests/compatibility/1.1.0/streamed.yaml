data: {train: table.csv, target: fresh, chunk_rows: 16}
model:
- {type: Linear, units: 3}
- GELU
- Linear
loss: BinaryCrossEntropy
optimizer: {type: SGD, lr: 0.1}
train: {epochs: 12, batch_size: 8, precision: fp64}
