# The shipped Styleverse, eighth stage: a firm hold again, since faces had begun to smear.
format: 1
task: stylize
model:
  {type: styleverse, identity: {type: arcface, model: sface.onnx}}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild, none: ../../data/no_faces}
  init: ../../runs/styleverse-7-even/models/styleverse
  steps: 1260
  batch: 2
  learning_rate: 0.008
  warmup: 30
  decay_after: 250
  ema: 0.997
seed: 7
