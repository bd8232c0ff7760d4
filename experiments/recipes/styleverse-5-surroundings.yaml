# The shipped Styleverse, fifth stage: layers that see the whole head, and the identity loss.
format: 1
task: stylize
model:
  {type: styleverse, identity: {type: arcface, model: sface.onnx},
   scx_weight: 2, blotch_weight: 0, layout_weight: 0.6}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild, none: ../../data/no_faces}
  init: ../../runs/styleverse-4-bolder/models/styleverse
  steps: 688
  batch: 2
  learning_rate: 0.009
  warmup: 100
  decay_after: 1000
  ema: 0.997
seed: 4
