# Speech enhancement: the network learns a correction to the noisy frame, from mixes of varied voices and noises.
# Prepare the corpus with: python3 scripts/speech_corpus.py
seed: 1
data:
  train: {clean: corpus/speech/train, noise: corpus/noise/train}
  validation: 0.02
  test: {clean: corpus/speech/test, noise: corpus/noise/known}
  audio: {context: 5, mixes: 20, vary_speed: 0.2, vary_level: 10, vary_tilt: 0.6}
model:
  - {type: Linear, units: 1536}
  - ReLU
  - {type: Linear, units: 1536}
  - ReLU
  - {type: Linear, units: 1536}
  - ReLU
  - Linear
  # The centre frame follows 5 frames of 129 bins.
  - {type: InputSkip, first_column: 645}
# The median keeps more of the speech than the mean of a logarithm does.
loss: MAE
optimizer: {type: AdamW, lr: 5e-4, weight_decay: 0.05}
schedule: {type: Cosine, warmup_epochs: 0.2}
train: {epochs: 12, batch_size: 1024}
