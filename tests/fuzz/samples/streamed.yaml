data: {train: table.csv, target: kind, weight: weight, chunk_rows: 8, validation: 0.25}
model: [Linear]
train: {epochs: 1, batch_size: 4}
