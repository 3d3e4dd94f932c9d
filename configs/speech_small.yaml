# Speech enhancement that trains on a CPU: speech.yaml with one mix of each clip and a small network.
# Prepare the corpus with: python3 scripts/speech_corpus.py
seed: 1
data:
  train: {clean: corpus/speech/train, noise: corpus/noise/train}
  validation: 0.05
  test: {clean: corpus/speech/test, noise: corpus/noise/known}
  audio: {target: gain, floor_db: 70, mixes: 1, context: 2, vary_level: 10, vary_tilt: 0.7}
model:
  - {type: Linear, units: 128}
  - ReLU
  - {type: Linear, units: 128}
  - ReLU
  - Linear
  - Sigmoid
loss: {type: Huber, delta: 0.25}
optimizer: {type: AdamW, lr: 2e-3, weight_decay: 0.05}
schedule: {type: Cosine, warmup_epochs: 0.2}
train: {epochs: 3, batch_size: 256}
