# The shipped AdaIN decoder, last stage: scenery and paintings too.
format: 1
task: stylize
model: {type: adain, crop: 128}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild, none: ../../data/no_faces}
  init: ../../runs/adain-1/models/adain
  steps: 2000
  batch: 4
  decay_after: 300
  ema: 0.995
seed: 1
