data:
  train: {clean: clean, noise: noise.wav}
  validation: 0.34
  audio:
    frame: 16
    context: 1
    target: gain
    snr: [5]
    mixes: 1
    lead_in: 0.02
model:
- {type: Linear, units: 4}
- Tanh
- Linear
- Sigmoid
loss: MSE
optimizer: {type: Adam, lr: 0.01}
train: {epochs: 12, batch_size: 32, precision: fp32}
