# The shipped Styleverse, ninth stage, from styleverse_average.py's mean: twice the critic, and a
# loss against flicker. Without more weight on colours, the critic leaves tints.
format: 1
task: stylize
model:
  {type: styleverse, identity: {type: arcface, model: sface.onnx},
   adversarial_weight: 16, steady_weight: 20, colour_weight: 12, tone_weight: 20}
train:
  data: ../../data/faces
  extra: {photo: ../../data/faces_wild, none: ../../data/no_faces}
  init: ../../runs/styleverse-average
  steps: 1100
  batch: 2
  learning_rate: 0.006
  warmup: 50
  decay_after: 700
  ema: 0.999
seed: 8
