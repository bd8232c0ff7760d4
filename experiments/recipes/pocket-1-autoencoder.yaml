# pocket, first stage: the autoencoder, on patches. Run it with `--out runs/pocket-1`.
model: {type: pocket, stage: autoencoder}
train:
  data: ../../data/pocket_faces
  steps: 3200
  batch: 48
  learning_rate: 0.001
  warmup: 50
  decay_after: 600
  ema: 0.995
