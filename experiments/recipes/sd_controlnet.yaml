# The shipped adapter for `pocket`, guided by `plain_warp`. registry.yaml has its options.
task: retarget
model: sd_controlnet
train:
  data: ../../data/train_subjects
  augment: {model: styleverse, styles: ../../data/train_styles, frames: 5, per_clip: 2}
  init: scratch
  steps: 844
  batch: 4
  learning_rate: 0.002
  warmup: 30
  decay_after: 300
  ema: 0.995
