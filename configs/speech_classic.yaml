# Speech enhancement by the recipe of Y. Xu, J. Du, L.-R. Dai and C.-H. Lee (2014, 2015).
# Prepare the corpus with: python3 scripts/speech_corpus.py
seed: 1
data:
  train: {clean: corpus/speech/train, noise: corpus/noise/train}
  validation: 0.02
  test: {clean: corpus/speech/test, noise: corpus/noise/known}
  audio: {rate: 8000, frame: 256, hop: 128, context: 5, noise_frames: 6, limit_gain: false, mixes: 10}
model:
  - {type: Dropout, p: 0.1, rescale: inference}
  # The recipe leaves the start open. With half of the units on, its rate would switch the last layer off for good.
  - {type: Linear, units: 2048, bias_init: &mostly_off {type: Uniform, low: -2.5, high: -2}}
  - Sigmoid
  - {type: Dropout, p: 0.2, rescale: inference}
  - &hidden {type: Linear, units: 2048, init: {type: Uniform, low: -0.1, high: 0.1}, bias_init: *mostly_off}
  - Sigmoid
  - {type: Dropout, p: 0.2, rescale: inference}
  - *hidden
  - Sigmoid
  - {type: Dropout, p: 0.2, rescale: inference}
  - Linear
loss: MSE
# The original's rate of 1, which divides by the batch size twice, is 129/128 here.
optimizer: {type: SGD, lr: 1.0078125, momentum: 0.9, weight_decay: 1e-5, form: delta}
schedule: {type: Constant, momentum_from: 0.5, momentum_epochs: 10}
train: {epochs: 12, batch_size: 128}
