# Fashion-MNIST (Zalando Research), where Debian's and Ubuntu's package dataset-fashion-mnist puts it.
seed: 1
data:
  train:
    inputs: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
    targets: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  test:
    inputs: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
    targets: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
  validation: 0
model:
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1}
  - {type: Linear, units: 256}
  - ReLU
  - {type: Dropout, p: 0.1}
  - Linear
loss: CrossEntropy
optimizer: {type: Adam, lr: 1e-3}
schedule: Cosine
train: {epochs: 20, batch_size: 256}
