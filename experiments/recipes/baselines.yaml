# The baselines that have no shipped weights. Each starts from `adain`'s decoder.
# An experiment that names one and has no `train` section trains it alike, for 1,000 steps.
format: 1
task: stylize
train: {data: ../../data/faces, steps: 1500, batch: 4, decay_after: 600}
variants:
  adaconv: {model: adaconv}
  sanet: {model: sanet}
  wct: {model: wct}
  avatarnet: {model: avatarnet}
