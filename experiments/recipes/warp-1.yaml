# warp's refiner, first stage. data/styled_subjects holds the frames of data/train_subjects, and beside them:
#     sys-run augment data/train_subjects --with styleverse --styles data/train_styles --frames 10 --per-clip 2 -o data/styled_subjects
format: 1
task: retarget
model: {type: warp, lessons: 3000, bf16: true}
train:
  data: ../../data/styled_subjects
  extra:
    wild: ../../data/faces_wild
    photo: ../../data/faces/photo
    vintage_photo: ../../data/faces/vintage_photo
    oil_painting: ../../data/faces/oil_painting
    ancient_portrait: ../../data/faces/ancient_portrait
    caricature: ../../data/faces/caricature
    engraving: ../../data/faces/engraving
    sculpture: ../../data/faces/sculpture
    sketch: ../../data/faces/sketch
  init: scratch
  steps: 1210
  batch: 8
  learning_rate: 0.003
  warmup: 30
  decay_after: 400
  ema: 0.995
