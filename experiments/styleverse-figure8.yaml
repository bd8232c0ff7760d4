# Styleverse, Figure 8: several references of one domain, with and without z_DIV.
# `data.targets=[NAME]` chooses the domain; the paper's is 3D cartoon.
format: 1
extends: styleverse.yaml
data: {targets: [anime], references: 3}
variants:
  lightcnn_only: {model.diversity: null}
