# pocket, third stage: more of the second, from its result.
model: {type: pocket, stage: denoiser, start: ../../runs/pocket-2/models/pocket}
train:
  data: ../../data/pocket_faces
  steps: 1111
  batch: 16
  learning_rate: 0.0014
  warmup: 30
  decay_after: 900
  ema: 0.997
