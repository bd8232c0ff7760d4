# Styleverse, Figure 6: the size of the content features.
format: 1
extends: styleverse.yaml
sweep: {model.content_size: [32, 16, 64]}
