data: {train: table.csv, target: open, features: [price, colour], label_map: {"yes": 1, "no": 0}}
model: [{type: PeriodicEmbedding, embedding_dim: 1, frequencies: 1}, Linear]
loss: {type: BinaryCrossEntropy, pos_weight: 2}
train: {epochs: 1}
sweep: {folds: 2, ensemble: 2, space: {data.normalize: [Standard, None]}}
