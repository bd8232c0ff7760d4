# The shipped AdaAttN: the same faces, scenery and paintings as Styleverse.
format: 1
task: stylize
model: {type: adaattn, copy_steps: 300}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild, none: ../../data/no_faces}
  init: scratch
  steps: 16905
  batch: 16
  warmup: 50
  decay_after: 1000
  ema: 0.998
