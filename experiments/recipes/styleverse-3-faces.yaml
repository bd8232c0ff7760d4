# The shipped Styleverse, third stage: whole faces.
format: 1
task: stylize
model:
  {type: styleverse, widths: [192, 112, 48, 24], ccx_weight: 0.2, moment_weight: 1.5,
   tone_weight: 20, layout_weight: 2, adversarial_weight: 2.5, blotch_weight: 0, scx_weight: 2}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild}
  init: ../../runs/styleverse-2-tones/models/styleverse
  steps: 281
  batch: 2
  learning_rate: 0.013
  decay_after: 400
seed: 2
