# The shipped Styleverse, fourth stage: more style and less of the source.
format: 1
task: stylize
model:
  {type: styleverse, widths: [192, 112, 48, 24], scx_weight: 4, ccx_weight: 0.05, moment_weight: 3,
   colour_weight: 12, tone_weight: 12, layout_weight: 0.7, adversarial_weight: 4, blotch_weight: 0}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild}
  init: ../../runs/styleverse-3-faces/models/styleverse
  steps: 649
  batch: 2
  learning_rate: 0.014
  decay_after: 250
seed: 3
