# pocket, second stage: the UNet and the text encoder, with folder names as prompts.
model: {type: pocket, stage: denoiser}
train:
  data: ../../data/pocket_faces
  init: ../../runs/pocket-1/models/pocket
  steps: 3300
  batch: 128
  learning_rate: 0.0015
  warmup: 50
  decay_after: 600
  ema: 0.998
