# The shipped Styleverse, sixth stage: the tone loss takes in the hair.
format: 1
task: stylize
model:
  {type: styleverse, identity: {type: arcface, model: sface.onnx},
   moment_weight: 2, blotch_weight: 0, layout_weight: 0.5}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild, none: ../../data/no_faces}
  init: ../../runs/styleverse-5-surroundings/models/styleverse
  steps: 1105
  batch: 2
  learning_rate: 0.011
  warmup: 30
  decay_after: 700
  ema: 0.997
seed: 5
