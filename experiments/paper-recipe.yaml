# Styleverse as the paper describes it, trained from nothing. It needs a GPU and VGG-19:
#   sys-run experiments/paper-recipe.yaml data.root=my_faces
# The paper gives no widths, optimiser or share of self pairs; those here are ours.
format: 1
task: stylize

model:
  type: styleverse
  backbone: vgg19
  distinctive: &lightcnn {type: lightcnn, width: 48}
  diversity: {type: vgg, backbone: vgg19, layers: [relu4_1], deviations: false, size: 256}
  psu: *lightcnn
  widths: [512, 256, 128, 64]
  style_width: 512
  detail: false
  scx_weight: 1
  ccx_weight: 0.5
  moment_weight: 0
  colour_weight: 0
  tone_weight: 0
  blotch_weight: 0
  layout_weight: 0
  adversarial_weight: 0
  self_pairs: 0.2
  context_points: 4225

train:
  init: scratch
  steps: 70000
  batch: 4
  learning_rate: 0.002
  decay_after: 70000
  ema: 0.999
  parts: {lightcnn: {steps: 5000}}

metrics: [fid, kid, id_style, id_content]
