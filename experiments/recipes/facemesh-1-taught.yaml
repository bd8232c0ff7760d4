# facemesh, first stage: from Google's Apache-2.0 networks, taught by `mediapipe` on photos, on
# Styleverse's copies of them and on art, and by drawn anime faces. docs/training.md has the layout.
model:
  type: facemesh
  teacher: mediapipe
  augmenter: styleverse
  restyled: 1600
  toons: 2500
  recolour: 0.67
  presence_weight: 0.1
  motion_weight: 0
train:
  data: ../../data/tracker_faces
  init: scratch
  steps: 2500
  warmup: 100
  decay_after: 1000
  ema: 0.995
