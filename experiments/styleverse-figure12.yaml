# Styleverse, Figures 12 and 18: pictures and metrics along training, against PSU collapse.
# The table's row is the checkpoint with the best KID on a share of the training pictures.
format: 1
extends: styleverse.yaml
train: {steps: 90000, best: {by: kid, every: 10000}}

scales:
  quick: {train: {steps: 400, best.every: 100}, data.limit: 1}
