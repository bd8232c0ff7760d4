# warp's refiner, second stage. Run the first with `--out runs/warp-1`.
format: 1
extends: warp-1.yaml
train:
  init: ../../runs/warp-1/models/warp
  steps: 1397
  learning_rate: 0.002
seed: 2
