# Styleverse, Figure 7: the weight of the contextual loss to the content.
format: 1
extends: styleverse.yaml
sweep: {model.ccx_weight: [0.5, 0.1, 1.0]}

scales:
  quick: {sweep.model.ccx_weight: [0, 2]}  # beside its other losses, it is usually left out
