# The shipped Styleverse, first stage: LightCNN, then the generator on 128 px patches of 256 px faces.
format: 1
task: stylize
model:
  {type: styleverse, widths: [192, 112, 48, 24], crop: 128, copy_steps: 40, ccx_weight: 0.3,
   colour_weight: 5, tone_weight: 0, moment_weight: 1.5, layout_weight: 2, adversarial_weight: 1.5,
   blotch_weight: 0, scx_weight: 2}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild}
  init: scratch
  steps: 840
  batch: 4
  learning_rate: 0.015
  decay_after: 600
  parts:
    lightcnn: {steps: 700, batch: 16, decay_after: 300}
