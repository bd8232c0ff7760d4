# Styleverse, Table 4: one encoder alone.
format: 1
extends: styleverse-figure5.yaml
variants:
  clip_only: {model: {diversity: null, distinctive: clip, psu: null, psu_text: clip_domains}}
