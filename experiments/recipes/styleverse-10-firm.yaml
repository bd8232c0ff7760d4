# The shipped Styleverse, last stage: a firm hold in anime too. Only the mean calms its stray lines.
format: 1
extends: styleverse-9-critic.yaml
model: {loose: [], layout_weight: 1.2}
train:
  init: ../../runs/styleverse-9-critic/models/styleverse
  steps: 430
  learning_rate: 0.004
  warmup: 20
  decay_after: 200
seed: 9
