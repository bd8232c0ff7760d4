# The shipped AdaAttN, last stage: scenery and paintings too.
format: 1
task: stylize
model: {type: adaattn}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild, none: ../../data/no_faces}
  init: ../../runs/adaattn-1/models/adaattn
  steps: 1000
  batch: 4
  decay_after: 300
  ema: 0.995
seed: 1
