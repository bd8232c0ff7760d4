# facemesh, second stage: the first stage finds the real anime faces, and
# points out its own false faces.
# Run the first with `--out runs/facemesh-1`.
model:
  type: facemesh
  teacher: mediapipe
  rough_teacher: {weights: ../../runs/facemesh-1/models/facemesh}
  augmenter: styleverse
train:
  data: ../../data/tracker_faces
  extra: {none: ../../data/objects}
  init: ../../runs/facemesh-1/models/facemesh
  steps: 6500
  learning_rate: 0.0005
  warmup: 50
  decay_after: 700
  ema: 0.998
seed: 2
