# The shipped AdaAttN, first stage: the same faces as Styleverse.
format: 1
task: stylize
model: {type: adaattn, copy_steps: 300}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild}
  init: scratch
  steps: 1500
  batch: 4
  decay_after: 600
