# Styleverse, Figure 5: each of the two style codes alone.
format: 1
extends: styleverse.yaml
variants:
  vgg_only: {model: {distinctive: null, psu: "${vars.vgg}"}}
  lightcnn_only: {model.diversity: null}
