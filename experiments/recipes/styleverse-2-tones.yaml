# The shipped Styleverse, second stage: patches again, now with the tone loss.
format: 1
task: stylize
model:
  {type: styleverse, widths: [192, 112, 48, 24], crop: 128, ccx_weight: 0.3, colour_weight: 5,
   tone_weight: 12, moment_weight: 1.5, layout_weight: 2, adversarial_weight: 1.5, blotch_weight: 0,
   scx_weight: 2}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild}
  init: ../../runs/styleverse-1-patches/models/styleverse
  steps: 518
  batch: 4
  learning_rate: 0.013
  decay_after: 600
seed: 1
