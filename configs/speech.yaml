# Speech enhancement: the network learns a gain for each noisy bin, from mixes of varied voices and noises.
# Prepare the corpus with: python3 scripts/speech_corpus.py
seed: 1
data:
  train: {clean: corpus/speech/train, noise: corpus/noise/train}
  validation: 0.05
  test: {clean: corpus/speech/test, noise: corpus/noise/known}
  audio: {target: gain, floor_db: 70, mixes: 24, vary_speed: 0.25, vary_level: 10, vary_tilt: 0.7}
model:
  - &hidden {type: Linear, units: 1536}
  - ReLU
  - &dropout {type: Dropout, p: 0.1}
  - *hidden
  - ReLU
  - *dropout
  - *hidden
  - ReLU
  - Linear
  - Sigmoid
# Between MSE, which is better for intelligibility, and MAE, which is better for segmental SNR.
loss: {type: Huber, delta: 0.25}
optimizer: {type: AdamW, lr: 5e-4, weight_decay: 0.05}
schedule: {type: Cosine, warmup_epochs: 0.2}
train: {epochs: 10, batch_size: 1024}
