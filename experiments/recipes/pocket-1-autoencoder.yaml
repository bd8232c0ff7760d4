# pocket, first stage: the autoencoder, on patches. Run it with `--out runs/pocket-1`.
model: {type: pocket, stage: autoencoder}
train:
  data: ../../data/pocket_faces
  steps: 5000
  batch: 6
  learning_rate: 0.001
  warmup: 50
  decay_after: 300
  ema: 0.995
