# pocket, second stage: the UNet and the text encoder, with folder names as prompts.
model: {type: pocket, stage: denoiser}
train:
  data: ../../data/pocket_faces
  init: ../../runs/pocket-1/models/pocket
  steps: 933
  batch: 16
  learning_rate: 0.002
  warmup: 50
  decay_after: 400
  ema: 0.997
