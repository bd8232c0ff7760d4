# The shipped Styleverse, seventh stage: even backdrops, and a loose hold on the source.
format: 1
task: stylize
model:
  {type: styleverse, identity: {type: arcface, model: sface.onnx}, likeness: 0.55,
   scx_weight: 3, moment_weight: 2, blotch_weight: 25, layout_weight: 0.35}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild, none: ../../data/no_faces}
  init: ../../runs/styleverse-6-hair/models/styleverse
  steps: 622
  batch: 2
  learning_rate: 0.01
  warmup: 30
  decay_after: 500
  ema: 0.997
seed: 6
